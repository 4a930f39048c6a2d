"""What turns estimates into something to act on: calibration, settling, audits and totals."""
