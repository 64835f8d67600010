"""The webhook: HTTP, AdmissionReviews and the judge."""
