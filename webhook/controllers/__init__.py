"""Running a controller: its queue, its pace and its writes."""
