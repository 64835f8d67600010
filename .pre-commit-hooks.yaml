- id: ipwarden
  name: ipwarden check
  description: Judge the change to the folders in `args`, as a whole
  language: python
  entry: ipwarden check --base-ref HEAD
  args: [.]
  # A commit that only deletes a manifest has no file names, and is the one that matters most.
  pass_filenames: false
  always_run: true
