"""Plans in files."""

from datetime import MINYEAR
from pathlib import Path

from retain.base import formats, fs, units
from retain.base.errors import RetainError
from retain.housekeeping.plan import Proposal
from retain.sessions.retention.plan import Plan


def load(path: Path) -> Plan:
    advice = "Nothing was moved. Make a new plan with `retain plan --out FILE`."
    plan = formats.read_json(path, Plan, advice)
    if plan.digest != plan.sealed().digest:
        raise RetainError(f"{path} was edited or damaged: its digest does not match. {advice}")
    # Any program can compute a digest, so a plan passes the checks that its options did.
    if "\0" in "".join([plan.archive or "", plan.policy or "", *plan.terms.projects]):
        raise RetainError(f"{path} is damaged: a name in it is not a valid path. {advice}")
    for moment in filter(None, (plan.terms.cutoff, plan.terms.as_of)):
        if moment.year == MINYEAR or moment > units.now():
            raise RetainError(f"{path} has a cutoff that is in the future or out of range. {advice}")
    return plan


def save(proposal: Proposal, path: Path) -> None:
    target = fs.real(path)
    if proposal.survey.covers(target):
        raise RetainError(f"{path} is inside the agent's folder or a store. Save the plan elsewhere.")
    if target.exists():
        formats.read_json(target, Plan, "Only an earlier plan is replaced. Choose another name.")
    formats.write_json(target, proposal.plan)
