use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{Report, Team};
use crate::{
    command::{check, plumbline},
    servers::Server,
};

fn on_aws(stand_in: &Server) -> [(&str, &str); 5] {
    [
        ("AWS_ENDPOINT_URL", &stand_in.origin),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]
}

#[test]
fn every_wrong_setting_and_misspelt_name_is_told_at_once() {
    let report = Team::bare().doctor(&[
        ("PLUMBLINE_WAIT_SECONDS", "20s"),
        ("COALESCE_READONLY_MODE", "flase"),
        ("PLUMBLINE_STORE", "gs://bucket"),
        ("PLUMBLINE_DIGEST_SLACK_URL", "http://hooks.example/a"),
        ("PLUMBLINE_RETENTON_DAYS", "7"),
        ("PLUMBLINE_COLOUR", "red"),
        ("snowflake_reader_role", "R"),
        ("SNOWFLAKE_DATABASE", "DW"),
        ("PLUMBLINE_RETENTION_DAYS", "7\rSNOWFLAKE_READER_KEY_PAIR_PASS=zq"),
    ]);
    for name in ["PLUMBLINE_WAIT_SECONDS", "COALESCE_READONLY_MODE", "PLUMBLINE_STORE", "PLUMBLINE_DIGEST_SLACK_URL"] {
        report.has("settings.values", "fault", name);
    }
    for words in [
        "did you mean PLUMBLINE_RETENTION_DAYS?",
        "PLUMBLINE_COLOUR: there is no such",
        "did you mean SNOWFLAKE_READER_ROLE?",
        "SNOWFLAKE_READER_KEY_PAIR_PASS is inside the value of PLUMBLINE_RETENTION_DAYS",
        "Not read by Plumbline: SNOWFLAKE_DATABASE.",
    ] {
        report.has("settings.names", "fault", words);
    }
    assert!(!report.text.contains("zq"), "{}", report.text);
    report.has("store", "not_checked", "").has("coalesce.token", "ok", "");
}

#[test]
fn secrets_and_a_bucket_are_checked_like_the_rest() {
    let team = Team::bare();
    let secret = json!({"COALESCE_ACCESS_TOKEN": team.setting("COALESCE_ACCESS_TOKEN"), "SNOWFLAKE_TOKN": "zq", "zq-swapped": "x"});
    // Secrets Manager, and a bucket that takes any write.
    let aws = Server::start(move |request, reply| match (request.verb.as_str(), request.body["SecretId"].as_str()) {
        (_, Some("whole")) => reply.json(200, &json!({"SecretString": secret.to_string()})),
        (_, Some(_)) => reply.json(200, &json!({"SecretString": "{\"SNOWFLAKE_READER_KEY_PAIR_KEY\": \"zq\nzq\"}"})),
        ("PUT", _) => reply.whole(200, "etag: \"1\"\r\n", ""),
        _ => reply.whole(404, "", ""),
    });
    let doctor = |secret| {
        let settings = [
            ("COALESCE_ACCESS_TOKEN", ""),
            ("SNOWFLAKE_TOKEN", ""),
            ("PLUMBLINE_SECRET_IDS", secret),
            ("PLUMBLINE_STORE", "s3://results/team"),
        ];
        let report = team.doctor(&[&on_aws(&aws)[..], &settings].concat());
        assert!(!report.text.contains("zq"), "{}", report.text);
        report
    };
    doctor("whole")
        .has("coalesce.token", "ok", "")
        .has("settings.names", "fault", "did you mean SNOWFLAKE_TOKEN?")
        .has("store", "fault", "let a record be replaced");
    doctor("pasted").has("settings.secrets", "fault", "a line break inside a value").has("settings", "not_checked", "");
}

#[test]
fn old_settings_outlast_an_outage_but_not_a_broken_secret() {
    let (team, secret) = (Team::bare(), Arc::new(Mutex::new(Some("{}"))));
    let kept = secret.clone();
    let aws = Server::start(move |_, reply| match *kept.lock().unwrap() {
        Some(text) => reply.json(200, &json!({"SecretString": text})),
        None => reply.json(400, &json!({"__type": "InternalFailure"})),
    });
    let (_serving, url) = team.serve(&[&on_aws(&aws)[..], &[("PLUMBLINE_SECRET_IDS", "access")]].concat());
    // A token that Coalesce refuses has the secrets read again at once.
    team.sandbox.rotate_tokens();
    for (text, state, words) in [
        (None, "ok", "401"),
        (Some(r#"{"PLUMBLINE_WRITE_TOKENS": "a",}"#), "fault", "HTTP 503"),
        (Some(r#"{"COALESCE_READONLY_MODE": "flase"}"#), "fault", "HTTP 503"),
    ] {
        *secret.lock().unwrap() = text;
        check(&url, &["--tool", "list_runs"], &["tool_error"]);
        team.doctor_at(&url, &[]).has("address.refusal", state, words);
        *secret.lock().unwrap() = Some("{}");
        team.doctor_at(&url, &[]).has("address.refusal", "ok", "401");
    }
}

#[test]
fn the_digests_jobs_are_looked_for() {
    let team = Team::demo();
    team.doctor(&[("PLUMBLINE_DIGEST_JOBS", "nightly")]).has("coalesce.jobs", "ok", "");
    team.doctor(&[("PLUMBLINE_DIGEST_JOBS", "NIGHTLY, NIGHTY")]).has("coalesce.jobs", "fault", "names NIGHTY, which");
    Team::bare().doctor(&[("PLUMBLINE_DIGEST_JOBS", "NIGHTLY")]).has("coalesce.jobs", "not_checked", "--dry-run");
}

#[test]
fn nothing_set_up_is_a_fault() {
    let folder = tempfile::tempdir().unwrap();
    let report = Report::of(plumbline().env("PLUMBLINE_STORE", folder.path()).args(["doctor", "--json"]));
    report.has("settings", "fault", "COALESCE_ACCESS_TOKEN");
}

#[test]
fn settings_work_as_people_type_them() {
    let team = Team::bare();
    let [coalesce, coalesce_token, snowflake, snowflake_token] =
        ["COALESCE_BASE_URL", "COALESCE_ACCESS_TOKEN", "SNOWFLAKE_ACCOUNT_URL", "SNOWFLAKE_TOKEN"]
            .map(|name| team.setting(name));
    for (path, token, flag) in [
        ("/", "@\n", "TRUE"),
        ("/api/", "Bearer @", "1"),
        ("  # our region", "\"@\" # from the Deploy tab", "true\t# for now"),
        ("/API/v1/runs?limit=1", " \"bearer\t@\"\r", " Yes\r"),
        ("/runs/812#stage", "Authorization: Bearer '@'", "'true'"),
        ("/scheduler/startRun\r", "@\\r\\n", "on"),
        ("", "\u{feff}“@”\u{200b}", "“True”"),
    ] {
        let report = team.doctor(&[
            ("COALESCE_BASE_URL", &format!("{coalesce}{path}")),
            ("COALESCE_ACCESS_TOKEN", ""),
            ("\u{feff}COALESCE_API_TOKEN ", &token.replace('@', &coalesce_token)),
            ("SNOWFLAKE_ACCOUNT_URL", &format!("{snowflake}{path}")),
            ("SNOWFLAKE_TOKEN", &token.replace('@', &snowflake_token)),
            ("COALESCE_READONLY_MODE", flag),
        ]);
        assert!(report.all("fault").is_empty(), "{}", report.text);
        report.has("coalesce.token", "ok", "").has("snowflake.login", "ok", "");
    }
    let sent = team.sandbox.requests().len();
    for (token, cause) in [
        ("<your token>", "placeholder"),
        ("${COALESCE_TOKEN}", "not expanded"),
        ("abc def", "a space"),
        (&coalesce, "a web address"),
    ] {
        let report = team.doctor(&[("COALESCE_ACCESS_TOKEN", token), ("SNOWFLAKE_TOKEN", token)]);
        report.has("coalesce.token", "fault", cause).has("snowflake.login", "fault", cause);
    }
    assert_eq!(team.sandbox.requests().len(), sent);
}

#[test]
fn a_run_is_found_as_people_paste_it() {
    let team = Team::bare();
    let run = json!({"id": 812, "runType": "refresh", "runStatus": "completed", "runDetails": {"environmentID": "1"}});
    team.sandbox.change(|world| world.add_run(run, json!([])));
    let details =
        |run: &str| Report::of(team.command(&[]).args(["call", "get_job_details", "--json", &format!("run_id={run}")]));
    for pasted in [
        "#812",
        " Run #812\r",
        "https://app.coalescesoftware.io/runs/812/",
        "https://app.coalescesoftware.io/runs/812/0f8fad5b-d9cb-469f-a165-70867728950e/1?tab=2",
        "<https://app.coalescesoftware.io/runs/812#sql|the run>",
        "https://app.coalescesoftware.io/scheduler/runStatus?runCounter=812",
    ] {
        assert_eq!(details(pasted).json["run"]["id"], 812, "{pasted}");
    }
    let refused = details("https://app.coalescesoftware.io/runs/81200000-d9cb-469f-a165-70867728950e");
    assert!(refused.code == 1 && refused.text.contains("expected a whole number"), "{}", refused.text);
}
