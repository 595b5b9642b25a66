"""Whether an image can serve a model."""

from pinwright.checks.advisories import judge
from pinwright.checks.environment import python_versions
from pinwright.checks.models import Verdict, model_support
from pinwright.context.claims import Claim
from pinwright.models import load_model
from pinwright.operations.advisories import load_advisories
from pinwright.operations.scan import load_inventory
from pinwright.project import Project


def supports(project: Project | None, image: str, platform: str | None, claim: Claim) -> Verdict:
    """`claim.name` is a config.json, a model's folder or a Hugging Face id."""
    model, advisories = load_model(claim.name), load_advisories(project)
    inventory = load_inventory(image, platform)
    verdict, versions = model_support(model, claim, inventory), python_versions(inventory)
    concerning = (each for each in advisories.entries.values() if each.concerns_model(model.name))
    known_faults = (judge(advisory, versions, [model.name], not advisory.devices) for advisory in concerning)
    return Verdict(verdict.support, (*verdict.findings, *filter(None, known_faults)))
