failure-threshold: style
ignored:
  # Build stages and the dev, base and wheel_builder targets are meant to run as root. A test holds
  # every image that is shipped to a non-root user.
  - DL3002
  # Each RUN is its own layer on purpose, so that a bump rebuilds as little as it can.
  - DL3059
  # Only root, and local-dev's user, whose UID is a build argument, go by name.
  - DL3066
