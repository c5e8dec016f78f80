//! A module for the tests. It adds the function `twice` to traversals, as any module could, and misbehaves on request.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rx_host::{Args, Calling, Command, Event, Export, Host, KeyUse, Module, Notification, Reply, Responder, Turn, Watch};
use rx_base::Result;
use rx_model::protocol::Service;
use serde_json::{Value as Json, json};

const fn command(usage: &'static str, run: fn(&Host, Args) -> Result<Reply>) -> Command {
    Command {
        usage,
        summary: c"For tests.",
        flags: c"",
        categories: c"",
        key: None,
        spread: rx_host::Spread::Here,
        run,
    }
}

rx_host::module!(Module {
    commands: &[
        command("PROBE.PANIC place", panic),
        command("PROBE.SILENT key field value", write_silently),
        Command {
            flags: c"write",
            key: Some(KeyUse::Overwrite),
            ..command("PROBE.WRITE key field value", write_silently)
        },
        command("PROBE.MISUSE key how", misuse),
        command("PROBE.ECHO", echo_expiries),
        command("PROBE.CALL command argument...", call)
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

fn panic(host: &Host, mut args: Args) -> Result<Reply> {
    assert!(!args.keyword("command"), "a command was told to panic");
    if args.keyword("task") {
        return host.run_task(|_, turn| {
            assert!(turn == Turn::First, "a task was told to panic");
            Ok(None)
        });
    }
    host.watch_keys();
    IS_ARMED.store(true, Relaxed);
    Ok(Reply::Ok)
}

static ECHOES: AtomicBool = AtomicBool::new(false);

/// From now on it counts each expiry in a key, from a job, and so from inside the server's walk.
fn echo_expiries(host: &Host, _: Args) -> Result<Reply> {
    host.watch_keys();
    ECHOES.store(true, Relaxed);
    Ok(Reply::Ok)
}

/// Deletes a key that it has open: before it reads it again, or `while` it does.
fn misuse(host: &Host, mut args: Args) -> Result<Reply> {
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

fn write_silently(host: &Host, mut args: Args) -> Result<Reply> {
    host.write_field_silently(args.bytes("the key")?, args.bytes("the field")?, Some(args.bytes("the value")?));
    Ok(Reply::Ok)
}

/// Runs a command as another module would: with no user, and no way to block.
fn call(host: &Host, mut args: Args) -> Result<Reply> {
    host.call(Calling::Consequence, &String::from_utf8_lossy(args.bytes("the command")?), args.rest())
}
