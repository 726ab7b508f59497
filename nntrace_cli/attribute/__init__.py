"""From an annotated timeline to a profile: who gets each nanosecond."""
