"""The licence policy, audits, and the capture and drift of baselines."""
