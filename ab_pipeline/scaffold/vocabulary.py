"""What tools and people usually call things. Within a list, the likelier name comes first."""

import re
from collections.abc import Collection

from ab_pipeline.sources.columns import key

_USUAL_NAMES = {
    "user_id": "amplitude_id user_id person_id distinct_id user_pseudo_id domain_userid client_id "
    "customer_id visitor_id anonymous_id uid player_id member_id account_id unit_id subject_id "
    "device_id cookie_id login_id user customer visitor client id",
    "anonymous_id": "anonymous_id anon_id user_pseudo_id domain_userid device_id cookie_id "
    "visitor_id client_id previous_id cookie",
    "login_id": "user_id login_id customer_id member_id uid person_id login",
    "order_id": "order_id transaction_id order_number order_no purchase_id",
    "variant": "variant variation variant_name variation_name variant_key variation_key variant_id "
    "variation_id feature_flag_response experiment_group test_group ab_group treatment_group arm "
    "treatment group bucket condition assignment cell branch cohort version split",
    "experiment": "experiment experiment_name flag_key experiment_key experiment_id test_name "
    "test_id ab_test exp exp_id exp_name feature_flag test",
    "event": "event event_name event_type action activity step",
    "timestamp": "timestamp assigned_at exposed_at enrolled_at entered_at event_timestamp "
    "event_time derived_tstamp collector_tstamp occurred_at datetime time ts event_date date day",
    "event_id": "event_id insert_id message_id event_uuid uuid",
    "users": "users visitors participants sample_size n impressions exposures trials sessions "
    "count total",
    "conversions": "conversions converted converters successes clicks orders purchases signups",
    "mean": "mean average avg",
    "variance": "variance var",
    "standard_deviation": "standard_deviation sd std stdev std_dev",
    "metric": "metric metric_name metric_id",
    "is_control": "is_control is_baseline control",
}
_RANKS = {
    role: {key(name): rank for rank, name in enumerate(names.split())}
    for role, names in _USUAL_NAMES.items()
}
ROLES = tuple(role for role in _RANKS if role not in ("anonymous_id", "login_id", "order_id"))
_ALSO_VALUES = frozenset({"control", "treatment", "test", "total"})
HEADER_KEYS = frozenset(name for ranks in _RANKS.values() for name in ranks) - _ALSO_VALUES


def rank(role: str, name: str) -> int | None:
    """Lower is likelier. A usual name at the end, as in `process_step`, ranks after all others."""
    ranks, parts = _RANKS[role], words(name)
    if key(name) in ranks:
        return ranks[key(name)]
    endings = ("".join(parts[start:]) for start in range(1, len(parts)))
    return next((100 + ranks[end] for end in endings if end in ranks and end != "id"), None)


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def are_letters(names: Collection[str]) -> bool:
    return "a" in names and "b" in names and all(len(name) == 1 for name in names)


class Words:
    """Tells whether a name has one of some words. A word that ends in * is a prefix."""

    def __init__(self, listed: str) -> None:
        self._pattern = re.compile("|".join(listed.replace("*", r"\w*").split()))

    def __contains__(self, name: str) -> bool:
        return any(map(self._pattern.fullmatch, [*words(name), key(name)]))


CONTROL = Words("control* ctrl baseline holdout kontroll*")
ARM = Words("control* ctrl baseline holdout treat* test variant* variation* challenger")
VAGUE_ARM = Words("group bucket condition assignment cell branch cohort version split")
EXPERIMENT = Words("exp experiment* test*")
EXPOSURE = Words("expos* experiment* featureflagcalled experienceimpression identify")
"""Events that say who saw what, and are no outcome."""
ENTRY = Words("assign* enrol*")
"""Events that are either that, or a goal."""
GOAL = Words(
    "purchas* order* buy* bought paid conver* confirm* subscri* signup* book* revenue "
    "retention retained enrol*"
)
MONEY = Words("amount revenue price value total spend* spent sales gmv")
REFUND = Words("refund* chargeback*")
LOG = Words("event* order* purchase* conversion* click* transaction* payment* signup* refund* log*")
THING = Words("order* purchase* transaction* payment* refund* invoice* product* item* sku* row")
PER_EVENT = Words("rating* score* stars nps csat duration latency ms seconds load")
"""Numbers whose sum means little."""
ATTRIBUTE = Words(
    "age tenure year month weekday day hour zip* postcode gender sex mobile new premium type tier "
    "pre prior previous before index unnamed column bot staff internal version lat lng "
    "latitude longitude"
)
SEGMENT = Words("device platform os browser country region city gender sex plan channel currency")
BEFORE_THE_TEST = Words("creat* signup signed regist* birth* born join* activat*")
LINK = Words("identif* identit* alias* link* map* stitch*")
OF_THE_VISIT = Words("session* page url referrer")
HARM = Words("error* churn* latency ms load refund* bounce* crash* cancel* unsubscri* fail*")
WAIT = re.compile(r"(^|_)(time|seconds|minutes|hours|days)_(to|until)_")
