//! `mercator query`, and how the program reaches a server.

use rx_tests::{Certificates, Rig, mercator};
use serde_json::{Value as Json, json};

use super::{client, outcome, piped, run};

fn people() -> Rig {
    let mut rig = Rig::mercator();
    rig.all(["HSET u:1 name Zoë age 34 key own", "HSET u:2 name Tom age -19"]);
    rig.load(json!({"subject": "u:1", "predicate": "knows", "object": "u:2"}));
    rig
}

#[test]
fn results_are_tables_json_or_csv() {
    let rig = people();
    let table = run(&rig, "query '* SORTBY age LIMIT 0 1 RETURN 1 name FACET name'").unwrap();
    assert!(
        ["│ key ┆ name │", "│ u:2 ┆ Tom  │", "1 result of 2. The next page is AFTER ", "│ Zoë  ┆ 1     │"]
            .iter()
            .all(|part| table.contains(part)),
        "{table}"
    );
    for (arguments, expected) in [
        ("zoe COUNT", "1\n"),
        ("nobody", "0 results\n"),
        ("--json 'age > $least' PARAMS 1 least -20 SORTBY age", "[\"u:2\",\"u:1\"]\n"),
        ("--json 'g.V().values(age).order().groupCount()'", "[{\"-19\":1,\"34\":1}]\n"),
        (
            "--csv '*' SORTBY age WITHVALUES",
            "\"key\",\"name\",\"age\",\"value.key\"\n\"u:2\",\"Tom\",\"-19\",\"\"\n\"u:1\",\"Zoë\",\"34\",\"own\"\n",
        ),
        ("--csv 'g.V().order().valueMap(name)'", "\"name\"\n\"Zoë\"\n\"Tom\"\n"),
        ("--csv 'g.V(u:2).valueMap(name)'", "\"name\"\n\"Tom\"\n"),
        ("--csv 'g.V(u:1).out().path()'", "\"1\",\"2\"\n\"u:1\",\"u:2\"\n"),
    ] {
        assert_eq!(run(&rig, &format!("query {arguments}")).unwrap(), expected, "{arguments}");
    }
    assert_eq!(piped(&rig.server.url(), "query --json", "\u{feff}zoe\r\n\r\ntom COUNT\r\n").unwrap(), "[\"u:1\"]\n1\n");
}

#[test]
fn a_syntax_error_gets_a_caret_and_ends_a_script() {
    let mut rig = people();
    let expected = "mercator: unknown step 'outt' at column 7, did you mean 'out'?\n  g.V().outt()\n        ^\n";
    assert_eq!(run(&rig, "query g.V().outt()").unwrap_err(), expected);
    assert_eq!(piped(&rig.server.url(), "query", "g.V().outt()\ng.V().drop()\n").unwrap_err(), expected);
    assert_eq!(rig.keys("g.V()"), "u:1 u:2");
    let steps = rig.ok("RXSTEPS");
    assert!(
        ["out", "by", "shortestPath"].iter().all(|step| steps.as_array().unwrap().contains(&json!(step))),
        "{steps}"
    );
}

#[test]
fn text_stays_text_on_a_terminal_and_in_a_spreadsheet() {
    let mut rig = Rig::mercator();
    let values = ["=1+1", " @SUM(A1)", "-2+3", "+31 6", "a;=b", "\x1b[2J\u{9b}\u{202e}"];
    values.iter().enumerate().for_each(|(n, value)| _ = rig.call(&["HSET", &format!("k{n}"), "=f", value]).unwrap());
    rig.call(&[&b"SET"[..], b"z\xff", b"bytes"]).unwrap();
    let query = "query '$key LIKE k%' SORTBY $key RETURN 1 =f";
    let csv = run(&rig, &format!("{query} --csv")).unwrap();
    let cells: Vec<&str> = csv.lines().map(|line| line.split_once(',').unwrap().1).collect();
    assert_eq!(cells[..6], ["\"'=f\"", "\"'=1+1\"", "\"' @SUM(A1)\"", "\"'-2+3\"", "\"'+31 6\"", "\"a;=b\""]);
    let (table, json) = (run(&rig, query).unwrap(), run(&rig, &format!("{query} --json")).unwrap());
    assert!(
        table.contains(r"\u{1b}[2J\u{9b}\u{202e}") && !json.contains(['\x1b', '\u{9b}', '\u{202e}']),
        "{table}{json}"
    );
    assert_eq!(serde_json::from_str::<Json>(&json).unwrap()[5]["fields"]["=f"], values[5]);
    assert!(run(&rig, "query bytes").unwrap().contains(r"z\xFF"));
    assert_eq!(run(&rig, "query bytes --json").unwrap(), "[{\"@type\":\"rx:Hex\",\"@value\":\"7aff\"}]\n");
}

#[test]
fn a_password_comes_from_the_url_or_the_environment_and_tls_works() {
    let (certificates, port) = (Certificates::generate().unwrap(), rx_cli::server::free_port().unwrap());
    let mut rig = Rig::start(&certificates.given_to(mercator()).option("tls-port", port.to_string()));
    rig.all(["SELECT 3", "SET a word", "ACL SETUSER ann on >p@ss ~* +@all", "CONFIG SET requirepass secret"]);
    let (plain, query) = (format!("127.0.0.1:{}/3", rig.server.port), "query word COUNT");
    assert!(run(&rig, query).unwrap_err().contains("needs a password"));
    assert_eq!(outcome(client(&format!("redis://{plain}"), query).env("REDISCLI_AUTH", "secret")).unwrap(), "1\n");
    assert_eq!(outcome(&mut client(&format!("redis://ann:p%40ss@{plain}"), query)).unwrap(), "1\n");
    let wrong = outcome(&mut client(&format!("redis://ann:hunter2@{plain}"), query)).unwrap_err();
    assert!(wrong.contains("password") && !wrong.contains("hunter2"), "{wrong}");

    let over_tls = |trusted: &Certificates| {
        let mut command = client(&format!("rediss://:secret@127.0.0.1:{port}/3"), query);
        command.arg("--tls-ca").arg(trusted.file("ca-cert"));
        outcome(command.arg("--tls-cert").arg(certificates.file("cert")).arg("--tls-key").arg(certificates.file("key")))
    };
    assert_eq!(over_tls(&certificates).unwrap(), "1\n");
    assert!(over_tls(&Certificates::generate().unwrap()).unwrap_err().contains("certificate"));
}
