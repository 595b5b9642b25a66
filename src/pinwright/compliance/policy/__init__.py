"""The licence policy: what licenses.toml permits, and to which packages."""

from pinwright.compliance.policy.loader import POLICY_FILE, load_policy
from pinwright.compliance.policy.model import Action, Policy, Waiver

__all__ = ["POLICY_FILE", "Action", "Policy", "Waiver", "load_policy"]
