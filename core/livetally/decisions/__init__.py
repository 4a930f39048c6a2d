"""What turns an estimate into a decision: calibrated confidence, and the rule that settles it."""
