"""Reading a command's JSON findings."""

import json


def findings_of(result, severity=None, rule=None):
    findings = json.loads(result.stdout)["findings"]
    return [
        each for each in findings if severity in (None, each["severity"]) and rule in (None, each["rule"])
    ]


def only(result, severity, rule):
    """The message of the one finding of that severity, which must be of that rule."""
    [finding] = findings_of(result, severity)
    assert finding["rule"] == rule
    return finding["message"]
