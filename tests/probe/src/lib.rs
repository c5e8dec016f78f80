//! A module for the tests. It adds the function `twice` to traversals, as any module could, and misbehaves on request.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rx_base::Result;
use rx_host::{Calling, Event, Export, Host, KeyUse, Notification, Reply, Responder, Watch};
use rx_model::protocol::Service;
use rx_module::{Args, Command, Handler, Module, Task};
use serde_json::{Value as Json, json};

const fn command(usage: &'static str, run: Handler) -> Command {
    Command {
        usage,
        summary: c"For tests.",
        flags: c"",
        categories: c"",
        key: None,
        spread: rx_module::Spread::Here,
        run,
    }
}

rx_module::module!(Module {
    commands: &[
        command("PROBE.PANIC place", |task, args| Box::pin(panic(task, args))),
        command("PROBE.SILENT key field value", |task, args| Box::pin(write_silently(task, args))),
        Command {
            flags: c"write",
            key: Some(KeyUse::Overwrite),
            ..command("PROBE.WRITE key field value", |task, args| Box::pin(write_silently(task, args)))
        },
        command("PROBE.MISUSE key how", |task, args| Box::pin(misuse(task, args))),
        command("PROBE.ECHO", |task, args| Box::pin(echo_expiries(task, args))),
        command("PROBE.CALL command argument...", |task, args| Box::pin(call(task, args)))
    ],
    exports: &[Export::function(Service { module: "rx_probe", name: c"mercator.function.twice" }, twice)],
    watch: &[Watch::Flushes],
    on_event,
    on_key: Some(on_key),
    ..Module::named(c"rx_probe")
});

/// `call('twice')` gives a number doubled, plus the parameter `plus`.
fn twice(_: &Host, request: &[u8], responder: Responder) {
    let request: Json = serde_json::from_slice(request).unwrap_or_default();
    assert_ne!(request["input"], "panic", "a function was told to panic");
    let reply = match request["input"].as_i64() {
        Some(number) => json!([2 * number + request["parameters"]["plus"].as_i64().unwrap_or(0)]),
        None => json!({"error": "twice takes integers"}),
    };
    responder.send_encoded(reply.to_string().as_bytes());
}

static IS_ARMED: AtomicBool = AtomicBool::new(false);

async fn panic(host: &Task, mut args: Args<'_>) -> Result<Reply> {
    assert!(!args.keyword("command"), "a command was told to panic");
    if args.keyword("task") {
        host.next_slice("").await?;
        panic!("a task was told to panic");
    }
    host.watch_keys();
    IS_ARMED.store(true, Relaxed);
    Ok(Reply::Ok)
}

static ECHOES: AtomicBool = AtomicBool::new(false);

/// From now on it counts each expiry in a key, from a job, and so from inside the server's walk.
async fn echo_expiries(host: &Task, _: Args<'_>) -> Result<Reply> {
    host.watch_keys();
    ECHOES.store(true, Relaxed);
    Ok(Reply::Ok)
}

/// Deletes a key that it has open: before it reads it again, or `while` it does.
async fn misuse(host: &Task, mut args: Args<'_>) -> Result<Reply> {
    let (name, mut seen) = (args.bytes("the key")?, 0);
    let (key, delete) = (host.open(name), || host.call(Calling::Consequence, "DEL", [name]).is_ok());
    let is_inside = args.keyword("while");
    _ = !is_inside && delete();
    key.inspect(|key| {
        key.each(|_, _| {
            seen += 1;
            !is_inside || delete()
        })
    });
    Ok(Reply::Integer(seen))
}

fn on_event(host: &Host, event: Event) -> Result<()> {
    if event == Event::AfterWrites {
        host.call(Calling::Consequence, "INCR", ["echoes"])?;
    }
    assert!(!IS_ARMED.load(Relaxed) || !matches!(event, Event::Flushed(_)), "an event was told to panic");
    Ok(())
}

fn on_key(host: &Host, notification: Notification) -> Result<()> {
    _ = ECHOES.load(Relaxed) && notification.event.ends_with(b"expired") && host.after_writes();
    assert!(!IS_ARMED.load(Relaxed), "a notification was told to panic");
    Ok(())
}

async fn write_silently(host: &Task, mut args: Args<'_>) -> Result<Reply> {
    host.write_field_silently(args.bytes("the key")?, args.bytes("the field")?, Some(args.bytes("the value")?));
    Ok(Reply::Ok)
}

/// Runs a command as another module would: with no user, and no way to block.
async fn call(host: &Task, mut args: Args<'_>) -> Result<Reply> {
    host.call(Calling::Consequence, &String::from_utf8_lossy(args.bytes("the command")?), args.rest())
}
