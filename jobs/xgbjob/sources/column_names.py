"""What a column's name says of its values. The patterns are for `words_of` it."""

import re

KEY_NAME = re.compile(
    r"(.* )?(id|uid|uuid|guid|pk|key|no|nr|nbr|num|number|idx|seq|serial|hash|identifier|ref)|id .*|(row )?index|row|#"
    r"|(row|record|user|customer|client|account|member|order|item|product|event|session|transaction)(id|key|no|num)"
    r"|(loan|patient|employee|emp|student|person|cust|invoice|policy|claim|case|ticket|trip|sample|subject|sale)id"
)
TIME_NAME = re.compile(r"\b(time|timestamp|datetime|date|ts|epoch|unix|at|created|updated)\b")
MEASURE_NAME = re.compile(
    r"\b(price|cost|amount|salary|wage|pay|income|revenue|sale|profit|budget|balance|value|total|count|quantity|qty"
    r"|population|pop|area|sqft|sqm|size|volume|length|width|height|depth|weight|mass|distance|mileage|km|mile"
    r"|elevation|altitude|speed|temperature|pressure|score|byte|view|duration|age|year|yr|month|week|day|hour|minute"
    r"|second|usd|eur|cent|gdp)s?\b"
)


def words_of(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
