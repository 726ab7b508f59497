"""Limits on input, far above real use. Past one, a file is refused at once."""

MIB = 1 << 20

MAX_RECORD_BYTES = 64 * MIB  # one line, JSON event or protobuf packet
MAX_SUMMARY_BYTES = 128 * MIB  # a profile with no timeline, which is read whole
MAX_JSON_DEPTH = 500  # guaranteed; the decoders give up where Python's stack does
MAX_WRAPPERS = 4  # gzip inside zip inside ...
MAX_INFLATED_BYTES = 64 << 30
# Real traces compress 5 to 50 times. The ratio only applies once the output is large enough to matter.
MAX_INFLATION_RATIO = 700
INFLATION_RATIO_FROM_BYTES = 128 * MIB
MAX_COUNTER_VALUE = 1e280  # so that no sum overflows; larger ones are dropped, like infinities
# Leaves room to add two times, or subtract them, in int64. It is the year 2116 on the epoch clock.
MAX_TIME_NS = (1 << 62) - 1
