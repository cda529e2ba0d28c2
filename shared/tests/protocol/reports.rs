use serde_json::{Value, json};
use shared::{config::Caller, context::Origin, store::ResultId, tools::registry};

use crate::{
    harness::*,
    pages::{MARKUP, assert_inert},
    snowflake_client::numbers,
    stored::files,
};

impl Server {
    async fn a_query(&self) -> ResultId {
        text(&self.ok("query", json!({"sql": "SELECT 1 AS ONE"})).await["result_id"]).parse().unwrap()
    }

    async fn publish(&self, markdown: &str) -> Value {
        self.ok("publish_report", json!({"title": "Findings", "markdown": markdown})).await
    }

    async fn refusal(&self, markdown: &str) -> String {
        self.error("publish_report", json!({"title": "Findings", "markdown": markdown})).await
    }
}

#[tokio::test]
async fn markers_become_numbered_links_in_markdown_for_a_pull_request() {
    let server = numbers(1).await;
    let query = server.a_query().await;
    let gap = json!([{"what": "B", "why": "Hidden."}]);
    let check =
        server.plant("value_diff", json!({"summary": "Holds 'PII'.", "verdict": "same", "not_checked": gap})).await;
    let markdown = format!("Same {}, as is this {}.\r\nAgain {}\n", check.cite(), query.cite(), check.cite());
    let report = server.ok("publish_report", json!({"title": " Fix\n<b>*x*", "markdown": markdown})).await;
    let page = text(&report["page_url"]);
    let expected = format!(
        "# Fix \\<b\\>\\*x\\*\n\n\
         Same [\\[1\\]]({page}/{check}), as is this [\\[2\\]]({page}/{query}).\nAgain [\\[1\\]]({page}/{check})\n\n---\n\n\
         [This report in Plumbline]({page}) cites:\n\n\
         1. [`value_diff`]({page}/{check}): same (1 thing not checked)\n2. [`query`]({page}/{query})\n"
    );
    assert_eq!(report["markdown"], expected);
    assert_eq!(server.ok("fetch_result", json!({"result_id": report["result_id"]})).await, report);
    assert_eq!(server.page(page).await.matches(">1 · same where checked</a>").count(), 2);
}

#[tokio::test]
async fn what_cannot_be_cited_is_refused_all_at_once_and_nothing_is_stored() {
    let server = numbers(1).await;
    let failed = server.error("query", json!({"sql": "SELECT NOPE"})).await;
    let expired = server.a_query().await;
    let file =
        files(server.store.path()).into_iter().find(|file| file.ends_with(format!("{expired}/outcome"))).unwrap();
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace(r#""expires_at":"2"#, r#""expires_at":"1"#))
        .unwrap();
    let cases: [(ResultId, _); 5] = [
        (ResultId::random(), "is not a stored result"),
        (expired, "is not a stored result"),
        (failed.rsplit(' ').next().unwrap().parse().unwrap(), "failed or was cancelled"),
        (server.plant("value_diff", json!({"verdict": "not_checked"})).await, "checked nothing"),
        (text(&server.publish("Trust me.").await["result_id"]).parse().unwrap(), "is a report"),
    ];
    let markdown = cases.iter().fold(server.a_query().await.cite(), |text, (id, _)| format!("{text} {}", id.cite()));
    let stored = files(server.store.path()).len();
    let refusal = server.refusal(&markdown).await;
    cases.iter().for_each(|(id, why)| assert_has(&refusal, &format!("{} {why}", id.cite())));
    assert_eq!((refusal.lines().count(), files(server.store.path()).len()), (6, stored));
}

#[tokio::test]
async fn a_marker_is_read_however_it_is_spaced() {
    let server = numbers(1).await;
    let id = server.a_query().await.to_string();
    for form in [
        "{{ run : ID }}",
        "{{RUN:ID}}",
        "`{{run:ID}}`",
        "Same!{{run:ID}}",
        "[{{run:ID}}]",
        "**{{run:ID}}**",
        "{{run:ID}}(really)",
        "> - {{run:ID}}: é",
        "| a |\n|:-:|\n| {{run:ID}} |",
        "## {{run:ID}}\n`{{ run_started_at }}` and `{run: 5}`",
    ] {
        let report = server.publish(&form.replace("ID", &id)).await;
        let page = server.page(text(&report["page_url"])).await;
        assert_eq!(page.matches("class=\"cite ").count(), 1, "{form}");
    }
}

#[tokio::test]
async fn nothing_unchecked_can_pass_for_a_citation() {
    let server = numbers(1).await;
    let id = server.a_query().await.to_string();
    for (form, why) in [
        ("a\n{{run:824}}", "Line 2: {{run:824}} is not a result's marker"),
        ("{{run:ID}", "no closing braces"),
        ("{run:ID}", "reads as a marker"),
        ("\\{\\{run:ID\\}\\}", "reads as a marker"),
        ("{{r&#117;n:ID}}", "reads as a marker"),
        ("{{**run**:ID}}", "reads as a marker"),
        ("{{<b title='>'>ru</b>n:ID}}", "reads as a marker"),
        ("<div>{{<b>run</b>:ID}}</div>", "reads as a marker"),
        ("{{r\u{200b}un:ID}}", "reads as a marker"),
        ("```sql\n-- {{run:ID}}\n```", "inside code"),
        ("`see {{run:ID}}`", "inside code"),
        ("[{{run:ID}}](https://other.example)", "inside code, a link"),
        ("<!-- {{run:ID}} -->", "or HTML"),
        ("[1](https://plumbline.example/results/ID)", "nothing has checked"),
        ("[1]\n\n[1]: /results/ID/", "nothing has checked"),
        ("{{run:ID}}\n```\nopen", "never closed"),
        ("[{{run:ID}}]: text", "Move it into the text"),
        (&"x".repeat(100_001), "must have 1 to 100000 bytes"),
    ] {
        assert_has(server.refusal(&form.replace("ID", &id)).await, why);
    }
    let in_title = json!({"title": format!("Same {{{{run:{id}}}}}"), "markdown": "x"});
    assert_has(server.error("publish_report", in_title).await, "The title holds a marker");
}

#[tokio::test]
async fn a_report_outlives_its_evidence_and_the_evidence_of_that() {
    let server = Server::demo().await;
    let diagnosis = server.ok("investigate_failure", json!({})).await;
    let report = server.publish(&format!("It failed {}", text(&diagnosis["cite"]))).await;
    let results = std::fs::read_dir(server.store.path().join("store/records/results")).unwrap();
    for original in
        results.map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with(text(&report["result_id"])))
    {
        std::fs::remove_dir_all(original).unwrap();
    }
    let id = |marker: &Value| text(marker).parse::<ResultId>().unwrap();
    let copy = |marker| id(&report["cite"]).link_to_copy(&id(marker));
    let (cited, rows) = (copy(&diagnosis["cite"]), copy(&diagnosis["failures"][0]["evidence"][1]["cite"]));
    assert_has(server.page(text(&report["page_url"])).await, &cited);
    assert_has(server.page(&cited).await, &rows);
    assert_has(server.page(&rows).await, "90121");
}

#[tokio::test]
async fn a_report_says_when_it_has_no_evidence_or_has_lost_some() {
    let server = numbers(1).await;
    let bare = server.publish("All is well.").await;
    assert_has(server.page(text(&bare["page_url"])).await, "It cites no result.");
    let gone = ResultId::random();
    let cited = server.plant("validate_change", json!({"nodes": [{"cite": gone.cite()}]})).await;
    assert_has(&server.publish(&cited.cite()).await["not_checked"][0]["what"], &gone.to_string());
}

#[tokio::test]
async fn an_agents_markdown_cannot_become_markup() {
    let server = numbers(1).await;
    let markdown = format!(
        "{MARKUP}\n\ntext {MARKUP} [a](javascript:alert(1)) <javascript:alert(1)> ![b](https://other.example/b.png)\n\n\
         [1 · same](https://other.example \"t\") <a class=\"cite good\" href=\"/\">1</a>\n\n```\"><img>\nx\n```"
    );
    let report = server.ok("publish_report", json!({"title": MARKUP, "markdown": markdown})).await;
    let page = server.page(text(&report["page_url"])).await;
    assert_inert(&page);
    assert!(!page.contains("<a class"), "{page}");
    assert_has(&page, r#"1 · same</a> <span class="host">(other.example)"#);
}

#[tokio::test]
async fn a_report_that_cannot_be_stored_or_linked_says_so() {
    let server = numbers(1).await;
    let arguments = json!({"title": "T", "markdown": "x"}).as_object().unwrap().clone();
    let broken = server.with(&[("PLUMBLINE_STORE", &server.store.path().join("file").display().to_string())]);
    std::fs::write(server.store.path().join("file"), "in the way").unwrap();
    assert_has(broken.refusal("x").await, "PLUMBLINE_STORE");
    let over_stdio = registry::call(&server.services, Origin::new(Caller::local()), "publish_report", arguments).await;
    assert_has(&over_stdio.unwrap().fields["warning"], "PLUMBLINE_PUBLIC_URL");
}
