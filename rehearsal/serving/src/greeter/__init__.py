import humanize
from greeter_runtime import count_words


def greet(prompt):
    return f"Hello. That was {humanize.apnumber(count_words(prompt))} words."
