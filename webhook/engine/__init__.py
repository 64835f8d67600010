"""What rules, claims and controllers are, and the policy that runs rules. It knows no subject, and does no I/O."""
