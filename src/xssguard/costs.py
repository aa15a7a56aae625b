"""What each step of an inspection is charged, in units of about 10 ns.

The fuzzers check that these keep up with the clock. A name that ends in `_BYTE` is for each byte or
character of the step's input.
"""

# Reading a request.
FIELD = 400
EXTRA = 300
CONTENT = 3000
BYTES_UNPACKED_PER_UNIT = 4
STACKED_CODING_BYTE = 5
PART_HEAD = 3000
LOOSE_PARAMETERS, LOOSE_PARAMETERS_BYTE = 6000, 10
REFUSED_BYTE = 25
RECALLED_FIELD, RECODED_PAIR = 30, 1200
RECODED_ESCAPE, RECODED_ESCAPE_AMONG_OTHER_TEXT = 30, 300
CUT_TEXT, CUT_BYTE = 15, 1

# The screen.
SCREEN_PASS, SCREEN_BYTE = 500, 1
SCREENED_TEXT, MARKED_TEXT, MARKED_BYTE = 15, 200, 2

# Decoding.
READING = 600
DECODING = 800
UNPACKING, UNPACKING_BYTE = 400, 8
VALIDATING, JSON_STRING = 800, 60
SEARCH = 450

# Scoring.
WINDOW, WAITING_WINDOW = 5000, 500
FINDING = 1500

# The operator's rules and lists.
RULE_SCAN = 500
LISTED_URL = 1000
