"""The SQL that real projects hold, each case on two warehouses that share no code.

The sandbox's is strict about names and TRY_ functions, and fakesnow about grouping.
"""

from contextlib import ExitStack

import pytest

from harness.project import Project
from harness.scene import blame, scene
from harness.small_project import SmallProject

NOT_A_NUMBER = "Numeric value 'n/a' is not recognized"
DUPLICATE = "Duplicate row detected during DML action"
NULL = "NULL result in a non-nullable column"
OK = "STATE = 'ok'"


@pytest.fixture
def shop(tmp_path):
    """AMT is bad in rows 2 and 3, and in the void row 4. FEE is bad only there, NOTE everywhere."""
    project = SmallProject(tmp_path / "project")
    project.source(
        "PAY",
        "ID NUMBER KEY; CUST NUMBER; AMT; FEE; NOTE; STATE; QTY NUMBER",
        """(1, 10, '5', '1', 'n/a', 'ok', 2), (2, 20, 'n/a', '1', 'n/a', 'ok', 0),
           (3, 20, 'n/a', '1', 'n/a', 'ok', 0), (4, 30, 'n/a', 'n/a', 'n/a', 'void', 0),
           (5, 30, '70000', '1', 'n/a', 'ok', 4)""",
    )
    return project.source("CUST", "ID NUMBER; NAME", "(10, 'a'), (20, 'b'), (20, 'c')")


@pytest.fixture(params=["sandbox", "fakesnow"])
def diagnose(request, shop, store):
    """Builds the warehouse, and gives the diagnosis of an error in FCT."""

    def run(error, *changes):
        settings, load = store, None
        if request.param == "fakesnow":
            fakesnow = request.getfixturevalue("fakesnow")
            settings, load = {**store, **fakesnow.settings}, fakesnow.warehouse.load
            project = Project(shop.folder)
            load(project.definitions(*project.nodes))
        served = stack.enter_context(scene(shop.folder, settings))
        (load or served.coalesce.load)([*shop.inserts, *changes])
        return served.diagnose("FCT", error)

    with ExitStack() as stack:
        yield run


only_on_fakesnow = pytest.mark.parametrize("diagnose", ["fakesnow"], indirect=True)


def assert_blames(failure, column, origins, bad_rows):
    assert blame(failure) == (column, [f"L.{it}" for it in origins.split()], bad_rows, "confirmed")
    assert failure["not_checked"] == []


CASTS = "FEE NUMBER = FEE::INT; NET NUMBER = AMT::INT"
SUMS = "CUST NUMBER; FEE NUMBER = SUM(FEE::INT); NET NUMBER = SUM(AMT::INT)"
KEPT = f"SELECT ID, FEE::INT AS FEE, AMT::INT AS NET FROM @PAY WHERE {OK}"
OF_Q = "FEE NUMBER = Q.FEE; NET NUMBER = Q.NET"
ONE_NODE = {
    "group-by": (SUMS, f"FROM @PAY WHERE {OK} GROUP BY CUST", {}),
    "group-by-all": (SUMS, f"FROM @PAY WHERE {OK} GROUP BY ALL", {}),
    "group-by-all-option": (SUMS, f"FROM @PAY WHERE {OK}", {"groupByAll": True}),
    "distinct": (CASTS, f"FROM @PAY WHERE {OK}", {"selectDistinct": True}),
    "window": ("NET NUMBER = SUM(AMT::INT) OVER (ORDER BY ID)", f"FROM @PAY WHERE {OK}", {}),
    "qualify": (CASTS, "FROM @PAY QUALIFY RANK() OVER (ORDER BY STATE) = 1", {}),
    "function": ("NET NUMBER = TRIM(PAY.AMT)::INT", f"FROM @PAY WHERE {OK}", {}),
    "source-token": ("AMT NUMBER = {{SRC}}::INT", f"FROM @PAY WHERE {OK}", {}),
    "filter-on-the-cast": (CASTS, f"FROM @PAY WHERE {OK} AND NET > 0", {}),
    "in-subquery": (OF_Q, f"FROM ({KEPT}) Q", {}),
    "in-cte": (OF_Q, "FROM Q", {"cte": f"WITH P AS ({KEPT}), Q AS (SELECT * FROM P)"}),
    "over-subquery": (CASTS, f"FROM (SELECT * FROM @PAY WHERE {OK}) P", {}),
    "copy-over-subquery": ("NET NUMBER = PAY.AMT", f"FROM (SELECT * FROM @PAY WHERE {OK}) PAY", {}),
    "parameter-beside-cast": (
        "NET NUMBER = AMT::INT * {{ parameters.rate }}",
        f"FROM @PAY WHERE {OK}",
        {},
    ),
}


@pytest.mark.parametrize("shape", ONE_NODE)
def test_a_cast_in_the_failed_node(shop, diagnose, shape):
    columns, join, options = ONE_NODE[shape]
    shop.table("FCT", columns, join, **options)

    failure = diagnose(NOT_A_NUMBER)

    assert blame(failure) == ("NET" if "NET" in columns else "AMT", ["L.PAY.AMT"], 2, "confirmed")
    assert failure["first_appears"] == ["L.PAY.AMT"]


BELOW_A_VIEW = {
    "filter": ("FEE NUMBER; NET NUMBER", f"FROM @V WHERE {OK}"),
    "filter-on-the-value": ("FEE NUMBER; NET NUMBER", f"FROM @V WHERE {OK} AND NET > 0"),
    "join-on-the-value": ("NET NUMBER", f"FROM @V JOIN @CUST ON CUST.ID = V.NET WHERE {OK}"),
    "inner-join": ("FEE NUMBER; NET NUMBER", "FROM @V JOIN @CUST ON CUST.ID = V.CUST"),
    "grouped": ("FEE NUMBER = SUM(FEE); NET NUMBER = SUM(NET)", f"FROM @V WHERE {OK}"),
    "grouped-by-it": ("NET NUMBER; N NUMBER = COUNT(*)", f"FROM @V WHERE {OK} GROUP BY NET"),
    "subquery": (OF_Q, f"FROM (SELECT * FROM @V WHERE {OK}) Q"),
    "in-list": (OF_Q, "FROM @V Q WHERE Q.CUST IN (SELECT ID FROM @CUST)"),
}


@pytest.mark.parametrize("shape", BELOW_A_VIEW)
def test_a_cast_in_a_view_counts_the_rows_that_get_through(shop, diagnose, shape):
    shop.view("V", f"ID; CUST; STATE; {CASTS}", "FROM @PAY").table("FCT", *BELOW_A_VIEW[shape])

    failure = diagnose(NOT_A_NUMBER)

    assert blame(failure) == ("NET", ["L.PAY.AMT"], 2, "confirmed")
    assert failure["raised_in"] == "L.V.NET"
    assert failure["evidence"][1]["rows"] == [["2", "n/a"], ["3", "n/a"]]


def test_a_diamond_counts_each_row_once(shop, diagnose):
    shop.view("V", f"ID; STATE; {CASTS}", "FROM @PAY")
    shop.view("A", "ID; FEE; NET", f"FROM @V WHERE {OK}")
    shop.view("B", "ID; FEE; NET", "FROM @V WHERE ID < 3")
    shop.view("IDS", "ID", "FROM @V")
    shop.table("FCT", "FEE NUMBER; NET NUMBER", "FROM @A JOIN @IDS ON IDS.ID = A.ID", "FROM @B")

    assert_blames(diagnose(NOT_A_NUMBER), "NET", "PAY.AMT", 2)


def test_views_that_fill_one_column_add_up(shop, diagnose):
    shop.view("A", "NET = AMT::INT", f"FROM @PAY WHERE {OK}")
    shop.view("B", "NET = FEE::INT", "FROM @PAY").table("FCT", "NET NUMBER", "FROM @A", "FROM @B")

    assert_blames(diagnose(NOT_A_NUMBER), "NET", "PAY.AMT PAY.FEE", 3)


def test_many_decoys_do_not_crowd_out_the_cause(shop, diagnose):
    names = [f"FEE{number}" for number in range(5)]
    casts = "; ".join(f"{name} = TRIM(FEE, '{name}')::INT" for name in names)
    shop.view("V", f"STATE; {casts}; NET = AMT::INT", "FROM @PAY")
    shop.table("FCT", "; ".join([*names, "NET"]), f"FROM @V WHERE {OK}")

    assert_blames(diagnose(NOT_A_NUMBER), "NET", "PAY.AMT", 2)


def test_a_probe_that_raises_is_sent_again_through_softened_views(shop, diagnose):
    """Any scan of FCT's rows meets V's bad dates, which are not what this run stopped on."""
    shop.view("V", "ID; AMT; STATE; DAY = NOTE::DATE", "FROM @PAY")
    shop.view("W", "ID; AMT; DAY", f"FROM @V WHERE {OK}")
    shop.table("FCT", "NET NUMBER = AMT::INT", "FROM @W WHERE DAY IS NULL OR DAY > '2020-01-01'")

    assert_blames(diagnose(NOT_A_NUMBER), "NET", "PAY.AMT", 2)


def test_overridden_sql_is_read(shop, diagnose):
    sql = f"{{{{ stage('Override') }}}}\nCREATE OR REPLACE VIEW {{{{ this }}}} AS ({KEPT});"
    shop.view("Q", "ID; FEE; NET", "FROM @PAY", override=sql).table("FCT", OF_Q, "FROM @Q")
    create = f"CREATE OR REPLACE VIEW PROD.L.Q AS {KEPT.replace('@', 'PROD.L.')}"

    assert_blames(diagnose(NOT_A_NUMBER, create), "NET", "PAY.AMT", 2)


def test_a_long_chain_is_followed_to_its_start(shop, diagnose):
    shop.view("V0", "ID; AMT = TRIM(AMT)", f"FROM @PAY WHERE {OK}")
    for level in range(1, 16):
        shop.view(f"V{level}", "ID; AMT", f"FROM @V{level - 1}")
    shop.table("FCT", "NET NUMBER = V15.AMT", "FROM @V15")

    failure = diagnose(NOT_A_NUMBER)

    assert_blames(failure, "NET", "PAY.AMT", 2)
    assert failure["first_appears"] == ["L.PAY.AMT"]


def test_lower_case_names_keep_their_case(shop, diagnose):
    shop.source("raw", "id NUMBER; amt; state", "(1, 'n/a', 'ok'), (2, 'n/a', 'void')")
    shop.view("v", 'id; state; net = "raw"."amt"::INT', 'FROM @raw "raw"')
    shop.table("FCT", "net NUMBER", """FROM @v "v" WHERE "state" = 'ok'""")

    assert_blames(diagnose(NOT_A_NUMBER), "net", "raw.amt", 1)


def test_a_conversion_in_a_filter_heeds_the_other_filters(shop, diagnose):
    shop.table("FCT", "ID NUMBER", f"FROM @PAY WHERE {OK} AND FEE IN (1, 2) AND AMT::INT > 0")

    assert_blames(diagnose(NOT_A_NUMBER), None, "PAY.AMT", 2)


@pytest.mark.parametrize(
    "template", ["AND ID > {{ parameters.start }}", "{% if fresh %} AND ID > 0 {% endif %}"]
)
def test_a_filter_with_a_template_is_left_out_and_the_others_apply(shop, diagnose, template):
    shop.table("FCT", CASTS, f"FROM @PAY WHERE {OK} {template}")

    failure = diagnose(NOT_A_NUMBER)

    assert blame(failure) == ("NET", ["L.PAY.AMT"], 2, "likely")
    assert "filters were not applied" in str(failure["not_checked"])


def test_a_value_in_filtered_rows_alone_is_neither_blamed_nor_gone(shop, diagnose):
    shop.table("FCT", "FEE NUMBER = FEE::INT", f"FROM @PAY WHERE {OK}")

    failure = diagnose(NOT_A_NUMBER)

    assert blame(failure) == (None, None, None, "likely")
    assert (failure["suspects"], failure["retry"]) == (["L.FCT.FEE"], "will_not_help")


def test_a_macro_keeps_a_value_from_being_called_gone(shop, diagnose):
    shop.table("FCT", "ID NUMBER = ID::INT; NET NUMBER = {{ cents('AMT') }}", "FROM @PAY")

    failure = diagnose(NOT_A_NUMBER)

    assert (failure["confidence"], failure["retry"]) == ("likely", "will_not_help")
    assert "L.FCT.NET" in str(failure["not_checked"])


@only_on_fakesnow
@pytest.mark.parametrize(
    ("column", "join", "bad_rows"),
    [
        ("NET NUMBER = DOC:net::INT", "FROM @DOCS", 1),
        ("NET NUMBER = F.VALUE::INT", "FROM @DOCS, LATERAL FLATTEN(INPUT => DOC:all) F", 2),
    ],
    ids=["path", "flatten"],
)
def test_a_value_inside_a_variant(shop, diagnose, column, join, bad_rows):
    shop.source("DOCS", "ID NUMBER; DOC VARIANT", "(0, NULL)").table("FCT", column, join)
    document = '{"net": "n/a", "all": [1, "n/a", "n/a"]}'
    insert = f"INSERT INTO PROD.L.DOCS SELECT 1, PARSE_JSON('{document}')"

    failure = diagnose('Failed to cast variant value "n/a" to FIXED', insert)

    assert_blames(failure, "NET", "DOCS.DOC", bad_rows)
    assert failure["first_appears"] == ["L.DOCS.DOC"]


@only_on_fakesnow
def test_a_date_with_a_format(shop, diagnose):
    shop.source("LOG", "ID NUMBER; DAY", "(1, '31/12/2024'), (2, '2024-12-31')")
    shop.table("FCT", "DAY DATE = TO_DATE(LOG.DAY, 'DD/MM/YYYY')", "FROM @LOG")

    failure = diagnose("Can't parse '2024-12-31' as date with format 'DD/MM/YYYY'")

    assert_blames(failure, "DAY", "LOG.DAY", 1)


def test_a_value_that_a_transform_reshapes_still_starts_in_the_source(shop, diagnose):
    shop.view("V", "ID; AMT = UPPER(AMT)", f"FROM @PAY WHERE {OK}")
    shop.table("FCT", "NET NUMBER = V.AMT", "FROM @V")

    failure = diagnose("Numeric value 'N/A' is not recognized")

    assert_blames(failure, "NET", "PAY.AMT", 2)
    assert failure["first_appears"] == ["L.PAY.AMT"]


def test_a_template_in_a_join_condition_leaves_the_source_to_scan(shop, diagnose):
    join = "FROM @PAY JOIN @CUST ON CUST.ID = PAY.CUST AND NAME = '{{ parameters.name }}'"
    shop.table("FCT", "NET NUMBER = AMT::INT", join)

    assert blame(diagnose(NOT_A_NUMBER)) == ("NET", ["L.PAY.AMT"], 3, "likely")


def test_text_that_is_too_long_once_joined(shop, diagnose):
    shop.table("FCT", "NOTE VARCHAR(9); TAG VARCHAR(5) = AMT || STATE", f"FROM @PAY WHERE {OK}")

    failure = diagnose("String '70000ok' is too long and would be truncated")

    assert_blames(failure, "TAG", "PAY.AMT PAY.STATE", 1)


def test_a_sum_that_overflows(shop, diagnose):
    columns = "CUST NUMBER; TOTAL NUMBER(4,0) = SUM(TRY_TO_NUMBER(AMT))"
    shop.table("FCT", columns, "FROM @PAY", groupByAll=True)

    failure = diagnose("Number out of representable range: type FIXED[SB2](4,0), value 70000")

    assert_blames(failure, "TOTAL", "PAY.AMT", 1)
    assert failure["evidence"][1]["rows"] == [["30", "70000"]]


def test_a_zero_sum_in_a_view_counts_the_groups_that_get_through(shop, diagnose):
    shop.view("V", "CUST; STATE; EACH = COUNT(*) / SUM(QTY)", "FROM @PAY", groupByAll=True)
    shop.table("FCT", "EACH FLOAT", f"FROM @V WHERE {OK}")

    assert_blames(diagnose("Division by zero"), "EACH", "PAY.QTY", 1)


def test_a_null_from_an_outer_join(shop, diagnose):
    shop.view("V", "ID; NAME = CUST.NAME", "FROM @PAY LEFT JOIN @CUST ON CUST.ID = PAY.CUST")
    shop.table("FCT", "ID NUMBER NOT NULL; NAME NOT NULL", "FROM @V")

    failure = diagnose(NULL)

    assert_blames(failure, "NAME", "CUST.NAME", 2)
    assert failure["first_appears"] == ["L.V.NAME"]


def test_a_null_in_another_column_than_the_error_names_is_not_confirmed(shop, diagnose):
    shop.table("FCT", "ID NUMBER NOT NULL; N NOT NULL = NULLIF(QTY, 0)", "FROM @PAY")

    failure = diagnose(f"DML operation to table FCT failed on column ID with error: {NULL}")

    assert blame(failure) == ("ID", None, None, "likely")
    assert failure["retry"] == "will_not_help"


JOINED = "FROM @PAY JOIN @CUST ON CUST.ID = PAY.CUST"
FANNING = {
    "plain": ("ID NUMBER KEY; NAME = CUST.NAME", JOINED, {}),
    "composite": ("ID NUMBER KEY; STATE KEY; NAME = CUST.NAME", JOINED, {}),
    "computed": ("ID KEY = 'k' || PAY.ID; NAME = CUST.NAME", JOINED, {}),
    "distinct": ("ID NUMBER KEY; NAME = CUST.NAME", JOINED, {"selectDistinct": True}),
    "subquery": ("ID NUMBER KEY = Q.ID", f"FROM (SELECT PAY.ID, NAME {JOINED}) Q", {}),
    "computed-below-views": ("ID KEY = 'k' || V9.ID", "FROM @V9", {}),
}


@pytest.mark.parametrize("shape", FANNING)
def test_a_repeated_key_names_the_join_that_fans_out(shop, diagnose, shape):
    columns, join, options = FANNING[shape]
    shop.view("V0", "ID", JOINED)
    for level in range(1, 10 if "@V9" in join else 0):
        shop.view(f"V{level}", "ID", f"FROM @V{level - 1}")
    shop.table("FCT", columns, join, **options)

    failure = diagnose(DUPLICATE)

    assert_blames(failure, "ID", "PAY.ID PAY.STATE" if shape == "composite" else "PAY.ID", 4)
    assert failure["fans_out"] == "L.CUST"


@only_on_fakesnow
def test_a_hash_key_is_followed_through_its_inputs(shop, diagnose):
    shop.table("FCT", "ID NUMBER; HK KEY = HASH(ID)", "FROM @CUST")

    failure = diagnose(DUPLICATE)

    assert_blames(failure, "HK", "CUST.ID", 2)
    assert failure["first_appears"] == ["L.CUST"]


def test_a_key_that_only_its_transform_repeats_starts_there(shop, diagnose):
    shop.table("FCT", "ID KEY = LEAST(PAY.ID, 4)", "FROM @PAY")

    failure = diagnose(DUPLICATE)

    assert_blames(failure, "ID", "PAY.ID", 2)
    assert failure["first_appears"] == ["L.FCT"]


@pytest.mark.parametrize(
    ("strategy", "bad_rows", "confidence"),
    [("UNION ALL", 4, "confirmed"), ("UNION", 2, "confirmed"), ("INSERT", 4, "likely")],
)
def test_a_key_that_two_sources_share(shop, diagnose, strategy, bad_rows, confidence):
    joins = "FROM @PAY", "FROM @PAY WHERE ID IN (1, 4)"
    shop.table("FCT", "ID NUMBER KEY; S = STATE | 'ok'", *joins, insertStrategy=strategy)

    assert blame(diagnose(DUPLICATE)) == ("ID", ["L.PAY.ID"], bad_rows, confidence)


def test_a_dropped_column_is_not_taken_for_its_neighbour(shop, diagnose):
    shop.source("LOG", "CREATED_AT; UPDATED_AT", "('a', 'b')")
    shop.table("FCT", "MADE = Q.CREATED_AT", "FROM (SELECT * FROM @LOG) Q")
    dropped = "CREATE OR REPLACE TABLE PROD.L.LOG (UPDATED_AT VARCHAR)"

    failure = diagnose("invalid identifier 'Q.CREATED_AT'", dropped)

    assert_blames(failure, "MADE", "LOG.CREATED_AT", None)
    assert "nearest_name" not in failure
