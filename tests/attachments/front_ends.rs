//! Attachments on the command line, over HTTP and over MCP.

use reqwest::Method;

use super::*;
use crate::serve::client::{Client, accepted, assert_refused, send};

#[test]
fn run_attaches_files_and_session_gives_them_back() {
    let project = Project::new("");
    project.write("cat.png", png(100, 1));
    project.write("menu.pdf", pdf(100));
    project.write("notes.png", "text");
    let run = |files: &[&str]| project.run(&[&["run", "--session", "s", "hello"], files].concat());

    run(&["--attach", "notes.png"]).refused(2, &["cannot attach `notes.png`", "not a PNG"]);
    run(&["--attach", "gone.png"]).refused(2, &["cannot read `gone.png`"]);
    run(&["--attach", "cat.png", "--attach", "menu.pdf"]).succeeded();

    let shown = project.run(&["session", "show", "s"]).succeeded().stdout;
    assert_has(&shown, picture(1).id());
    assert_has(&shown, "attached menu.pdf, 100 B");
    let mut command = project.command(&["session", "attachment", "s", picture(1).id()]);
    assert_eq!(command.output().unwrap().stdout, png(100, 1));
}

#[test]
fn chat_attaches_a_file_to_the_next_message_only() {
    let project =
        Project::new("[model]\nprovider = 'script'\nscript = 'model.toml'\naccepts = ['image']");
    project.write("my cat.png", png(100, 1));
    project.write("menu.pdf", pdf(100));

    let mut chat = project.spawn(&["chat", "--session", "s"]);
    for line in [
        "/attach menu.pdf",
        "hello",
        "/attach my cat.png",
        "/attach 'my cat.png' ",
        "hello",
        "hello",
    ] {
        chat.send(line);
    }
    assert_has(chat.finish().exited(1).stderr, "the model takes no PDFs");

    let runs = project.json(&["session", "show", "s"])["runs"].take();
    assert_eq!(runs[0]["attachments"][1]["name"], "my cat.png");
    assert_eq!(runs[1]["message"], "hello");
    assert_eq!(runs[1].get("attachments"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn http_takes_attachments_and_serves_them_only_as_downloads() {
    let page = format!("<svg onload='alert(1)'>{}</svg>", " ".repeat(30));
    let model = QueueModel::new();
    model.push(Reply::call(
        "echo",
        json!({"content": [image_block(page.as_bytes())]}),
    ));
    model.push(Reply::text("Seen."));
    let agent = with_model(&model).tool(echo()).build().await.unwrap();
    let client = Client::of_embedded_server(toolcell::Server::new(agent)).await;
    let run = |attachments: Value| {
        let request = client.request(Method::POST, "/v1/sessions/s/runs");
        request.json(&json!({"message": "Look.", "attachments": attachments}))
    };

    // As base64, this is over the limit of an ordinary body.
    let large = pdf(3_200_000);
    let answer = send(run(
        json!([{"data": BASE64.encode(&large), "name": "a.pdf"}]),
    ))
    .await
    .body;
    assert_eq!(answer["attachments"][0]["name"], "a.pdf");
    for (attachment, media_type, bytes) in [
        (&answer["attachments"][0], "application/pdf", &large[..]),
        (
            &answer["calls"][0]["attachments"][0],
            "application/octet-stream",
            page.as_bytes(),
        ),
    ] {
        let path = format!(
            "/v1/sessions/s/attachments/{}",
            attachment["id"].as_str().unwrap()
        );
        let response = accepted(client.request(Method::GET, &path)).await;
        let header = |name: &str| response.headers()[name].to_str().unwrap().to_owned();
        assert_eq!(header("content-type"), media_type);
        assert_eq!(header("content-disposition"), "attachment");
        assert_eq!(header("x-content-type-options"), "nosniff");
        assert_has(
            header("content-security-policy"),
            "sandbox; default-src 'none'",
        );
        assert!(response.bytes().await.unwrap() == bytes);
    }

    let unknown = format!("/v1/sessions/s/attachments/{}", picture(1).id());
    assert_refused(client.request(Method::GET, &unknown), 404, "not-found").await;
    assert_refused(
        run(json!([{"data": "data:image/png;base64,"}])),
        400,
        "invalid",
    )
    .await;
    assert_refused(run(json!([{"data": BASE64.encode(&page)}])), 400, "invalid").await;
    let far_too_large = client.request(Method::POST, "/v1/sessions/s/runs");
    assert_refused(far_too_large.body(vec![b' '; 33 << 20]), 413, "too-large").await;
}

#[test]
fn run_reads_no_more_files_once_they_pass_the_limit() {
    let project = Project::new("");
    project.write("a.pdf", pdf(100));
    let mut args = vec!["--attach=a.pdf"; 101];
    args.insert(0, "run");
    args.extend(["--attach=gone.pdf", "hello"]);
    project
        .run(&args)
        .refused(2, &["over the limit of 100 files", "several messages"]);
}

#[test]
fn files_are_sent_and_logged_whole_however_they_were_named_and_saved() {
    let server = Server::answering([says("Seen.")]);
    let project = Project::new(&format!(
        "[model]\nprovider = 'openai'\nname = 'm'\nbase_url = '{}'",
        server.url
    ));
    let marked = ["\u{feff}\r\n".as_bytes(), &pdf(100)].concat();
    project.write("Mes scans/Relevé d'été.PDF", &marked);
    project.write("Mes scans/IMG 1.JPG", png(100, 1));
    project
        .run(&[
            "run",
            "--log-requests=log",
            "--attach=Mes scans/Relevé d'été.PDF",
            "--attach=Mes scans/IMG 1.JPG",
            "Voilà.",
        ])
        .succeeded();

    let file_data = format!("data:application/pdf;base64,{}", BASE64.encode(&marked));
    let url = format!("data:image/png;base64,{}", BASE64.encode(png(100, 1)));
    let expected = json!([
        {"type": "text", "text": "Voilà."},
        {"type": "file", "file": {"filename": "Relevé d'été.pdf", "file_data": file_data}},
        {"type": "image_url", "image_url": {"url": url}},
    ]);
    assert_eq!(server.bodies()[0]["messages"][0]["content"], expected);
    assert_eq!(project.read("log").trim_end(), server.received()[0].body);
}
