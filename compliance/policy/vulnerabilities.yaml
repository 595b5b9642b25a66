# What `pinwright vulns` fails on: any, low, medium, high, critical or never.
# A vulnerability of unknown severity reaches every threshold.
fail_on: high

# A threshold of its own for what the vendor's image brought. Default: as fail_on.
# vendor_fail_on: critical

# With true, a vulnerability that no release fixes yet is a warning.
only_fixable: false

# Risks that you accept for a while. Where the image is not affected at all, put an OpenVEX
# statement in compliance/vex/ instead.
exceptions: []
#  - id: CVE-2023-43804
#    package: urllib3
#    reason: The vendor's next image brings the fix.
#    expires: 2027-01-31
