"""From a log, or from the tables of a company, to one row for each customer and cutoff.

`snapshot.take_snapshot` runs the steps, each of which is a folder:

    recipe -> tables -> periods -> labels -> features

`drafting` guesses a recipe. Throughout, a day is a number of days since 1970, and a time is a day
with a fraction.
"""
