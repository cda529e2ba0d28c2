use super::Team;

#[test]
fn a_write_is_found_however_it_reaches_the_reader() {
    for (grants, state, words) in [
        ("GRANT SELECT, REFERENCES ON TABLE DW.S.T TO ROLE READER", "ok", "SNOWFLAKE.CORTEX_USER"),
        (
            r#"GRANT ROLE A TO ROLE READER; GRANT ROLE "b.c" TO ROLE A; GRANT ROLE A TO ROLE "b.c"; GRANT DELETE, INSERT ON TABLE DW.S.T TO ROLE "b.c""#,
            "fault",
            "READER > A > b.c: DELETE, INSERT on table DW.S.T.",
        ),
        ("GRANT CREATE TABLE ON SCHEMA DW.S TO ROLE PUBLIC", "fault", "PUBLIC: CREATE TABLE on schema DW.S"),
        ("GRANT OWNERSHIP ON VIEW DW.S.V TO ROLE READER", "fault", "OWNERSHIP on view"),
        ("GRANT OWNERSHIP ON ROLE ETL TO ROLE READER", "fault", "OWNERSHIP on role ETL"),
        (
            "GRANT DATABASE ROLE DW.RW TO ROLE READER; GRANT UPDATE ON TABLE DW.S.T TO DATABASE ROLE DW.RW",
            "fault",
            "READER > DW.RW: UPDATE",
        ),
        (
            "GRANT ROLE ETL TO USER READER; GRANT TRUNCATE ON TABLE DW.S.T TO ROLE ETL; ALTER USER READER SET DEFAULT_SECONDARY_ROLES = ('ALL')",
            "fault",
            "ETL (a secondary role): TRUNCATE",
        ),
        ("GRANT ROLE ETL TO USER READER; GRANT TRUNCATE ON TABLE DW.S.T TO ROLE ETL", "fault", "ETL (not active"),
        ("GRANT INSERT ON TABLE DW.S.T TO USER READER", "fault", "The user READER: INSERT"),
        ("GRANT INSERT ON FUTURE TABLES IN DATABASE DW TO ROLE READER", "fault", "INSERT on future table"),
        ("GRANT USAGE ON PROCEDURE DW.S.PURGE TO ROLE READER", "fault", "USAGE on procedure"),
        ("GRANT ROLE HIDDEN TO ROLE READER", "not_checked", "READER > HIDDEN: its grants could not be read"),
        ("GRANT ROLE HIDDEN TO ROLE READER; GRANT DELETE ON TABLE DW.S.T TO ROLE PUBLIC", "fault", "HIDDEN"),
        ("GRANT USAGE ON FUNCTION DW.S.SEND TO ROLE READER", "not_checked", "what USAGE on function"),
        ("GRANT TELEPORT ON TABLE DW.S.T TO ROLE READER", "not_checked", "what TELEPORT on table"),
        ("GRANT CREATE SCHEMA ON DATABASE SNOWFLAKE_LEARNING_DB TO ROLE PUBLIC", "ok", "SNOWFLAKE_LEARNING_DB"),
    ] {
        let team = Team::bare();
        team.sql(grants);
        team.doctor(&[("COALESCE_ACCESS_TOKEN", ""), ("COALESCE_BASE_URL", "")]).has(
            "snowflake.read_only",
            state,
            words,
        );
    }
}

#[test]
fn the_documented_grants_cannot_write() {
    let (team, page) = (Team::bare(), concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/snowflake-user.md"));
    let page = std::fs::read_to_string(page).unwrap();
    let grants: Vec<&str> = page.lines().filter(|line| line.starts_with("GRANT ")).collect();
    team.sql(&grants.join("\n").replace("plumbline_reader", "reader").replace("USER plumbline", "USER reader"));
    team.doctor(&[]).has("snowflake.read_only", "ok", "None of the 16 grants");
}
