//! Pages over HTTP. tests/test_pages.py opens them in a browser.

use serde_json::{Value, json};
use shared::{
    mcp::Role,
    store::{Outcome, ResultId},
};

use crate::{fixture::*, harness::*, snowflake_client::numbers, stored::files};

const NO_TOKEN: (&str, &str) = ("authorization", "");
pub const MARKUP: &str = "</pre></td><script>alert(1)</script><img src=x onerror=alert(1)>";

impl Server {
    /// The page at a link, read with the bearer token.
    pub async fn page(&self, link: &str) -> String {
        let response = self.send("GET", path(link), &[], String::new()).await;
        assert_eq!(response.status, 200, "{}", response.body);
        response.body.split_once("</style>").unwrap().1.to_owned()
    }

    /// Stores a result that no tool can be brought to give.
    pub async fn plant(&self, tool: &str, fields: Value) -> ResultId {
        let (id, settings) = (ResultId::random(), self.services.settings.current().await.unwrap());
        let outcome = Outcome::complete(&fields).unwrap();
        self.services.store(&settings).unwrap().finish(&id, tool, &outcome).await.unwrap();
        id
    }

    async fn a_result(&self) -> String {
        path(text(&self.ok("query", json!({"sql": "SELECT 'a secret' AS V"})).await["page_url"])).to_owned()
    }

    async fn sign_in(&self, link: &str, headers: &[(&str, &str)]) -> Response {
        self.send("POST", link, &[&[NO_TOKEN], headers].concat(), format!("token={TOKEN}")).await
    }

    async fn status_with(&self, link: &str, cookie: &str) -> u16 {
        self.send("GET", link, &[NO_TOKEN, ("cookie", cookie)], String::new()).await.status.as_u16()
    }
}

fn path(link: &str) -> &str {
    &link[link.find("/results/").unwrap()..]
}

fn set_cookie(response: &Response) -> &str {
    response.headers["set-cookie"].to_str().unwrap()
}

fn cookie(response: &Response) -> String {
    set_cookie(response).split(';').next().unwrap().to_owned()
}

#[track_caller]
pub fn assert_inert(page: &str) {
    assert!(!page.contains("<script") && !page.contains("<img") && !page.contains("\"javascript:"), "{page}");
}

#[tokio::test]
async fn a_link_alone_does_not_even_show_whether_it_is_real() {
    let server = numbers(1).await;
    let real = server.send("GET", &server.a_result().await, &[NO_TOKEN], String::new()).await;
    let invented = server.send("GET", &ResultId::random().link(), &[NO_TOKEN], String::new()).await;
    assert_eq!((real.status.as_u16(), &real.body), (401, &invented.body));
    assert!(!real.body.contains("a secret"));
    assert!(
        real.headers["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'; style-src 'sha256-")
    );
    assert_has(real.headers["cache-control"].to_str().unwrap(), "no-store");
}

#[tokio::test]
async fn the_cookie_opens_pages_in_any_process_and_nothing_else() {
    let server = numbers(1).await;
    let link = server.a_result().await;
    let signed_in = server.sign_in(&link, &[]).await;
    assert_eq!((signed_in.status.as_u16(), signed_in.headers["location"].to_str().unwrap()), (303, &*link));
    assert!(set_cookie(&signed_in).ends_with("; Path=/results/; Max-Age=604800; HttpOnly; SameSite=Lax"));
    let cookie = cookie(&signed_in);
    assert_eq!(server.as_role(Role::Buffered).status_with(&link, &format!("other=1; {cookie}")).await, 200);
    assert_eq!(server.as_role(Role::Lists).status_with(&link, &cookie).await, 404);
    assert_eq!(server.status_with(&link, &format!("{cookie}0")).await, 401);

    let secret = cookie.split_once('=').unwrap().1;
    for headers in [[NO_TOKEN, ("cookie", &cookie)], [("authorization", &format!("Bearer {secret}")), ("cookie", "")]] {
        assert_eq!(server.send("POST", "/mcp", &headers, message("tools/list", json!({}))).await.status, 401);
    }
    for file in files(server.store.path()) {
        let record = format!("{} {}", file.display(), std::fs::read_to_string(&file).unwrap());
        assert!(!record.contains(secret) && !record.contains(TOKEN), "{record}");
    }
}

#[tokio::test]
async fn a_session_ends_with_its_token_its_time_or_signing_out() {
    let server = numbers(1).await;
    let link = server.a_result().await;
    let first = cookie(&server.sign_in(&link, &[]).await);
    assert_eq!(server.with(&[("PLUMBLINE_READ_TOKENS", "tester:rotated")]).status_with(&link, &first).await, 401);

    let file =
        files(server.store.path()).into_iter().find(|file| file.parent().unwrap().ends_with("sessions")).unwrap();
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace(r#""ends_at":"2"#, r#""ends_at":"1"#))
        .unwrap();
    assert_eq!(server.status_with(&link, &first).await, 401);

    let second = cookie(&server.sign_in(&link, &[]).await);
    let signed_out = server.send("POST", &link, &[NO_TOKEN, ("cookie", &second)], "sign_out=".to_owned()).await;
    assert_has(set_cookie(&signed_out), "Max-Age=0");
    assert_eq!(server.status_with(&link, &second).await, 401);
}

#[tokio::test]
async fn signing_in_needs_a_good_token_from_our_own_page() {
    let server = numbers(1).await.with(&[("PLUMBLINE_PUBLIC_URL", "https://plumbline.example")]);
    let link = server.a_result().await;
    let wrong = server.send("POST", &link, &[NO_TOKEN], "token=guess".to_owned()).await;
    assert_eq!((wrong.status.as_u16(), wrong.headers.get("set-cookie")), (401, None));
    assert_eq!(server.send("POST", &link, &[NO_TOKEN], format!("token=Bearer+{TOKEN}+")).await.status, 303);
    for (header, status) in [
        (("sec-fetch-site", "cross-site"), 403),
        (("sec-fetch-site", "same-site"), 403),
        (("origin", "https://other.example"), 403),
        (("origin", "null"), 403),
        (("host", "rebound.example"), 403),
        (("sec-fetch-site", "same-origin"), 303),
        (("origin", "http://127.0.0.1:8787"), 303),
    ] {
        assert_eq!(server.sign_in(&link, &[header]).await.status, status, "{header:?}");
    }
    assert!(set_cookie(&server.sign_in(&link, &[("origin", "https://plumbline.example")]).await).ends_with("; Secure"));
}

#[tokio::test]
async fn the_reply_adds_the_host_and_the_record_holds_none() {
    let server = numbers(1).await;
    let id = server.ok("query", json!({"sql": "SELECT 1"})).await["result_id"].take();
    let fetch = message("tools/call", json!({"name": "fetch_result", "arguments": {"result_id": id}}));
    let public = server.with(&[("PLUMBLINE_PUBLIC_URL", "https://plumbline.example/mcp")]);
    for (server, forwarded, host) in [
        (&server, "", Some("http://127.0.0.1:8787")),
        (&server, "d1.cloudfront.example, inner", Some("https://d1.cloudfront.example")),
        (&server, "a.example/)[x](", None),
        (&public, "d1.cloudfront.example", Some("https://plumbline.example")),
    ] {
        let reply = server.send("POST", "/mcp", &[("x-forwarded-host", forwarded)], fetch.clone()).await;
        let reply: Value = serde_json::from_str(&reply.body).unwrap();
        let expected = host.map(|host| format!("{host}/results/{}", text(&id)));
        assert_eq!(reply["result"]["structuredContent"]["page_url"], json!(expected));
    }
    assert!(files(server.store.path()).iter().all(|file| !std::fs::read_to_string(file).unwrap().contains("http")));
}

#[tokio::test]
async fn a_diagnosis_draws_its_lineage_and_leads_to_its_evidence() {
    let server = Server::demo().await;
    let diagnosis = server.ok("investigate_failure", json!({})).await;
    assert_eq!(diagnosis.get("for_page"), None);
    let page = server.page(text(&diagnosis["page_url"])).await;
    assert_has(&page, r#"class="node failed"><title>MART.FCT_SHIPMENTS<"#);
    assert_has(&page, r#"class="node origin"><title>RAW.SHIPMENTS<"#);
    assert_has(&page, r#"class="node tested"><title>STAGE.STG_CUSTOMERS<"#);
    assert_eq!(page.matches(r#"class="node blocked""#).count(), 4);
    for name in items(&diagnosis["failures"][0]["blocked"]["nodes"]) {
        assert_has(&page, &format!(r#"class="node blocked"><title>{}<"#, text(name)));
    }
    let evidence = text(&diagnosis["failures"][0]["evidence"][1]["cite"]).parse::<ResultId>().unwrap().link();
    assert_has(&page, &evidence);
    assert_has(server.page(&evidence).await, "90121");
}

#[tokio::test]
async fn a_nodes_name_and_error_stay_text() {
    let server = Fixture::new()
        .run("failed", json!({}), &[result(MARKUP, "error", &[stage("Insert", MARKUP, Some(MARKUP))])])
        .serve()
        .await;
    let page = server.page(text(&server.ok("investigate_failure", json!({})).await["page_url"])).await;
    assert_inert(&page);
    assert_has(&page, "&lt;script&gt;alert(1)");
    assert_has(&page, "Not checked");
}

#[tokio::test]
async fn null_the_text_null_and_empty_text_look_different() {
    let server = numbers(1).await;
    let sql = format!("SELECT NULL AS A, 'NULL' AS B, '' AS C, 'x\u{202e}' AS D, '{MARKUP}' AS \"<img src=x>\"");
    let page = server.page(text(&server.ok("query", json!({"sql": sql})).await["page_url"])).await;
    assert_inert(&page);
    for cell in [r#"<span class="null">NULL<"#, r#"<q class="value">NULL<"#, r#"<q class="value"></q>"#, r"x\u{202e}"] {
        assert_has(&page, cell);
    }
}

#[tokio::test]
async fn a_long_table_says_what_it_leaves_out() {
    let server = numbers(900).await;
    let answer = server.ok("query", json!({"sql": "SELECT N FROM DW.L.N", "max_rows": 800})).await;
    let page = server.page(text(&answer["page_url"])).await;
    assert_has(&page, "the first 500 of 800");
    assert_has(&page, "more rows than were kept");
}

#[tokio::test]
async fn failed_missing_and_cut_links_say_so() {
    let server = numbers(1).await;
    let error = server.error("query", json!({"sql": "SELECT NOPE"})).await;
    let page = server.page(error.lines().find_map(|line| line.strip_prefix("page_url: ")).unwrap()).await;
    assert_has(&page, "shows nothing about the data");
    assert_has(&page, "NOPE");
    for (link, why) in
        [(&*ResultId::random().link(), "kept for 30 days"), ("/results/../sessions", "may have been cut")]
    {
        let response = server.send("GET", link, &[], String::new()).await;
        assert_eq!(response.status, 404);
        assert_has(response.body, why);
    }
}

#[tokio::test]
async fn a_running_job_is_not_shown_as_an_answer() {
    let server = Server::demo().await;
    server.fault("/results", None, sandbox::FaultKind::Delay(60_000));
    let running = server.ok("submit_investigation", json!({})).await;
    let page = server.page(text(&running["page_url"])).await;
    assert_has(&page, "Still running");
    assert_has(&page, "This is not the final answer");
    let refusal = format!("It is fine {{{{run:{}}}}}", text(&running["result_id"]));
    assert_has(server.error("publish_report", json!({"title": "T", "markdown": refusal})).await, "is still running");
}

#[tokio::test]
async fn only_a_whole_same_is_green() {
    let server = numbers(1).await;
    let gap = json!([{"what": "Table B", "why": "It is hidden."}]);
    for (verdict, gaps, badge) in [
        ("same", json!([]), r#"badge good">Same<"#),
        ("same", gap.clone(), r#"badge unsure">Same where checked<"#),
        ("different", json!([]), r#"badge bad">Different<"#),
        ("not_checked", gap, r#"badge unsure">Not checked<"#),
    ] {
        let id = server.plant("row_count_diff", json!({"verdict": verdict, "not_checked": gaps})).await;
        assert_has(server.page(&id.link()).await, badge);
    }
}

#[tokio::test]
async fn a_field_of_an_unknown_shape_is_still_shown() {
    let server = numbers(1).await;
    let fields = json!({"verdict": "different", "bins": [{"low": "odd bin"}], "later": {"field": ["new value"]}});
    let page = server.page(&server.plant("histogram_diff", fields).await.link()).await;
    assert_has(&page, "odd bin");
    assert_has(&page, "new value");
}
