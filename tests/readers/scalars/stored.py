"""What the readers put into the default store, before restarts and trials are worked out."""

from collections import Counter

import rollscope


def scalars(*, where="true"):
    """Each (iteration, name, value) with how often it is there. The value is text, in which NaN equals itself."""
    query = f"SELECT iteration, name, value FROM _stored('scalars') JOIN sources USING (source_id) WHERE {where}"
    return counted(rollscope.sql(query).rows())


def counted(rows):
    return Counter((iteration, name, repr(float(value))) for iteration, name, value in rows)


def params(trial=None):
    rows = rollscope.sql("SELECT trial, name, value FROM params").rows()
    return {name: value for owner, name, value in rows if trial in (None, owner)}


def trials(*columns):
    return rollscope.sql(f"SELECT {', '.join(columns)} FROM trials ORDER BY ALL").rows()
