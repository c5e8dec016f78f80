//! `mercator demo`: a short tour on a temporary server.

use anyhow::Result;
use redis::Value;

use crate::server::{Server, Setup};

const SAMPLE: &str = include_str!("../../examples/family.json");

const TOUR: &[(&str, &[&[&str]])] = &[
    (
        "Search. Plain writes are indexed, with no schema, and the next query sees them.",
        &[
            &["HSET", "eva", "type", "person", "name", "Eva Peeters", "age", "29", "bio", "Sells charts and compasses"],
            &["RXQUERY", "charts & age < 40"],
            &["RXQUERY", "cafe"],
        ],
    ),
    (
        "Traversals. Hashes are vertices, and words and hops mix in one query.",
        &[
            &["RXQUERY", "g.V(ada).out(parent_of).out(parent_of).values(name)"],
            &["RXQUERY", "map* & out(lives_in).has(name,Ghent)"],
            &["RXQUERY", "g.V.in(lives_in).by(object)"],
        ],
    ),
    (
        "Rules. A plain set stays equal to a query, also when a neighbour changes.",
        &[
            &["RULE.SET", "parents_of_minors", "out(parent_of).lt(age,18)"],
            &["SMEMBERS", "^rule:parents_of_minors"],
            &["HSET", "daan", "age", "18"],
            &["SMEMBERS", "^rule:parents_of_minors"],
        ],
    ),
];

fn shown(value: &Value) -> String {
    match value {
        Value::Okay => "OK".into(),
        Value::Int(number) => number.to_string(),
        Value::BulkString(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Value::Array(items) => format!("[{}]", items.iter().map(shown).collect::<Vec<_>>().join(", ")),
        other => format!("{other:?}"),
    }
}

pub fn run() -> Result<()> {
    let server = Server::start(&Setup::mercator()?.option("save", ""))?;
    let mut connection = server.connect()?;
    let (_, vertices, _, edges): (String, u64, String, u64) = redis::cmd("G.SET").arg(SAMPLE).query(&mut connection)?;
    println!(
        "Started a server on port {}, and loaded a family of {vertices} vertices and {edges} edges with G.SET.",
        server.port
    );
    for (heading, commands) in TOUR {
        println!("\n# {heading}");
        for command in *commands {
            let typed: Vec<String> = command
                .iter()
                .map(|part| if part.contains([' ', '(']) { format!("\"{part}\"") } else { (*part).to_owned() })
                .collect();
            println!(
                "> {}\n{}",
                typed.join(" "),
                shown(&redis::cmd(command[0]).arg(&command[1..]).query(&mut connection)?)
            );
        }
    }
    drop(server);
    println!("\nStopped the server. `mercator serve` starts one that keeps its data.");
    Ok(())
}
