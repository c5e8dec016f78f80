//! A shop's everyday searches beside RediSearch, in server time, and the same on ten times the keys.

mod catalog;
pub mod face;
mod kinds;
mod replies;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use catalog::Catalog;
use fastrand::Rng;
use kinds::{Kind, Setting};
use rx_cli::server::Setup;

use crate::contest::{Contender, Entrants, PIPELINE, contest, print_figures};
use crate::peers::{Peers, REDISEARCH};
use crate::report::{Goal, Report};
use crate::wire::{Wire, pack_line};
use crate::{Cli, OURS};

const PRODUCTS: usize = 200_000;
/// The different queries of each kind.
const QUERIES: usize = 64;
/// A round repeats them until it takes about so long.
const ROUND_SECONDS: f64 = 0.15;
/// Mercator has no stems and no stop words by default. Without them the peer is at its fastest.
const SCHEMA: &str = "STOPWORDS 0 SCHEMA title TEXT NOSTEM body TEXT NOSTEM category TAG SORTABLE brand TAG SORTABLE \
                      price NUMERIC SORTABLE created NUMERIC SORTABLE stock NUMERIC";

const STEMMING: &str = "The same with its default stems";

/// The line with values for its `<names>`. One seed gives a name the same value in every line.
fn filled(line: &str, catalog: &Catalog, seed: usize) -> Vec<u8> {
    let mut parts = line.split('<');
    let start = parts.next().unwrap_or_default().to_owned();
    pack_line(&parts.fold(start, |text, part| {
        let (name, rest) = part.split_once('>').expect("a name is closed");
        let (name, number) = name.split_once(' ').map_or((name, 1), |(name, number)| (name, number.as_bytes()[0]));
        // The two ends of a range are one draw.
        let own = if name == "low" || name == "high" { 0 } else { name.bytes().map(u64::from).sum::<u64>() };
        let rng = &mut Rng::with_seed((seed as u64) << 24 | own << 8 | u64::from(number));
        text + &catalog.draw(name, rng) + rest
    }))
}

/// One side's queries of a kind, each of which it has been asked once.
struct Asked {
    commands: Vec<Vec<u8>>,
    answers: Vec<i64>,
    /// The first query finds no column made for it.
    first_ms: f64,
}

impl Asked {
    fn new(wire: &mut Wire, line: &str, kind: &Kind, side: usize, catalog: &Catalog) -> Result<Self> {
        let is_ours = wire.call(&["COMMAND", "DOCS", "RXQUERY"])?.member("rxquery").is_some();
        let commands: Vec<_> = (0..QUERIES).map(|seed| filled(line, catalog, seed)).collect();
        let (mut answers, mut seconds) = (Vec::new(), Vec::new());
        for command in &commands {
            let (started, reply) = (Instant::now(), wire.ask(command)?);
            seconds.push(started.elapsed().as_secs_f64());
            answers.push(kind.answer[side](&reply).with_context(|| format!("{line} gives {reply:?}"))?);
        }
        // Queries that go on as these have columns made, which is no part of the time that is measured.
        while is_ours && wire.is_busy_after(commands.iter().cycle().take(8 * QUERIES).cloned())? {}
        let started = Instant::now();
        wire.feed(commands.clone())?;
        let repeats = ROUND_SECONDS / started.elapsed().as_secs_f64();
        let commands = commands.iter().cycle().take(QUERIES * repeats.ceil() as usize).cloned().collect();
        Ok(Self { commands, answers, first_ms: 1e3 * seconds[0] })
    }

    fn ours(wire: &mut Wire, kind: &Kind, catalog: &Catalog) -> Result<Self> {
        Self::new(wire, &format!("RXQUERY {}", kind.ours), kind, 0, catalog)
    }
}

/// A connection for the queries of this kind.
fn client(server: &Wire, kind: &Kind) -> Result<Wire> {
    let mut wire = server.another()?;
    let login = ["ACL SETUSER clerk on nopass +@all ~shop:eu:* ~shop:us:* ~shop:jp:* ~ix", "AUTH clerk any"];
    wire.feed(login.map(pack_line).into_iter().filter(|_| kind.setting == Setting::Restricted)).map(|()| wire)
}

fn index_one_prefix(server: &mut Wire) -> Result<()> {
    server.ask(&pack_line(&format!("FT.CREATE eu PREFIX 1 shop:eu: {SCHEMA}")))?;
    while server.call(&["FT.INFO", "eu"])?.member("percent_indexed").is_none_or(|done| done.text() != "1") {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    Ok(())
}

struct Shop {
    catalog: Catalog,
    ours: Wire,
    theirs: Wire,
    /// It only takes part in the ingest.
    stemming: Wire,
    /// For each kind of work, how many times as fast Mercator is.
    leads: Vec<(&'static str, f64)>,
}

impl Shop {
    fn ingest(&mut self, is_timed: bool, report: &mut Report) -> Result<()> {
        let (hsets, schema): (Vec<_>, _) = (self.catalog.hsets(1).collect(), format!("FT.CREATE ix {SCHEMA}"));
        let with_stems = schema.replace("STOPWORDS 0", "").replace("NOSTEM", "");
        let [flush, wait, create, with_stems] = ["FLUSHALL", "RXINDEX WAIT", &schema, &with_stems].map(pack_line);
        if !is_timed {
            self.ours.feed(hsets.iter().cloned().chain([wait]))?;
            return self.theirs.feed([create].into_iter().chain(hsets));
        }
        let entrants: Entrants = vec![
            Contender::new(OURS, &mut self.ours, hsets.clone()).before([flush.clone(), wait.clone()]).last(wait),
            Contender::new(REDISEARCH, &mut self.theirs, hsets.clone()).before([flush.clone(), create]),
            Contender::new(STEMMING, &mut self.stemming, hsets).before([flush, with_stems]),
        ];
        let rates = contest("Ingest", PIPELINE, |_| 7, entrants)?;
        report.hold("Ingest, times RediSearch with stems", rates.lead_over(STEMMING), Goal::AtLeast(3.0));
        self.leads.push(("Ingest", rates.lead()));
        Ok(())
    }

    /// Gives the milliseconds of Mercator's first query.
    fn search(&mut self, kind: &Kind) -> Result<f64> {
        if kind.setting == Setting::Prefixed {
            index_one_prefix(&mut self.theirs)?;
        }
        let mut wire = client(&self.ours, kind)?;
        let mut their_wires = kind.theirs.iter().map(|_| client(&self.theirs, kind)).collect::<Result<Vec<_>>>()?;
        let ours = Asked::ours(&mut wire, kind, &self.catalog)?;
        let mut entrants: Entrants = vec![Contender::new(OURS, &mut wire, ours.commands).answer(kind.answer[0])];
        let names = [REDISEARCH, "The same in dialect 4"];
        for ((line, wire), name) in kind.theirs.iter().zip(&mut their_wires).zip(names) {
            let theirs = Asked::new(wire, line, kind, 1, &self.catalog)?;
            let wrong = theirs.answers.iter().zip(&ours.answers).filter(|(theirs, ours)| theirs != ours).count();
            // Dialect 4 misses keys at times. It is timed all the same.
            ensure!(wrong == 0 || name != REDISEARCH, "{line} gives {:?}, not {:?}", theirs.answers, ours.answers);
            (wrong > 0).then(|| println!("| Below, dialect 4 is wrong in {wrong} of {QUERIES} answers | | | | | |"));
            let count = theirs.commands.len();
            entrants.push(Contender::new(name, wire, theirs.commands).loading(count));
        }
        let rates = contest(kind.name, PIPELINE, |index| ours.answers[index % QUERIES], entrants)?;
        self.leads.push((kind.name, rates.lead()));
        self.theirs.feed((kind.setting == Setting::Prefixed).then(|| pack_line("FT.DROPINDEX eu")))?;
        Ok(ours.first_ms)
    }

    /// Each round writes other values than the last. With `queries`, one follows each write.
    fn update(&mut self, name: &'static str, queries: Option<[&str; 2]>) -> Result<()> {
        const WRITES: usize = 2000;
        let writes = |offset: usize| {
            let catalog = &self.catalog;
            (0..WRITES).map(move |seed| filled(&format!("HSET <key> stock {}", (seed + offset) % 200), catalog, seed))
        };
        let commands = |side: usize| {
            let query = |seed| queries.map(|queries| filled(queries[side], &self.catalog, seed));
            writes(1).zip(0..).flat_map(|(write, seed)| [Some(write), query(seed)]).flatten().collect::<Vec<_>>()
        };
        let ([ours, theirs], wait) = ([0, 1].map(commands), pack_line("RXINDEX WAIT"));
        let reset: Vec<_> = writes(0).collect();
        let entrants: Entrants = vec![
            Contender::new(OURS, &mut self.ours, ours)
                .loading(WRITES)
                .before(reset.iter().cloned().chain([wait.clone()]))
                .last(wait),
            Contender::new(REDISEARCH, &mut self.theirs, theirs).loading(WRITES).before(reset),
        ];
        self.leads.push((name, contest(name, PIPELINE, |_| 0, entrants)?.lead()));
        let counts = [self.ours.ask(&pack_line("RXQUERY 'stock <= 9' COUNT"))?, {
            self.theirs.ask(&pack_line("FT.SEARCH ix '@stock:[0 9]' LIMIT 0 0"))?
        }];
        ensure!(counts[0].integer() == counts[1].integer(), "after the writes the counts are {counts:?}");
        Ok(())
    }

    /// With the columns that the searches have had made.
    fn weigh(&mut self, peers: &Peers, report: &mut Report) -> Result<()> {
        let mut bare = peers.start(Setup::default())?;
        bare.feed(self.catalog.hsets(1))?;
        let keys_alone = bare.memory()?;
        let each = |wire: &mut Wire| wire.memory().map(|used| (used - keys_alone) / PRODUCTS as f64);
        let figures = [
            (OURS, each(&mut self.ours)?),
            (REDISEARCH, each(&mut self.theirs)?),
            (STEMMING, each(&mut self.stemming)?),
        ];
        print_figures("Index bytes for a key", &figures);
        report.hold("Shop: index memory, times RediSearch with stems", figures[0].1 / figures[2].1, Goal::AtMost(1.0));
        report.hold("Shop: index memory, times RediSearch", figures[0].1 / figures[1].1, Goal::AtMost(1.0));
        Ok(())
    }

    /// The worst of the kinds on `large`, as a multiple of its time here.
    fn slowdown(&self, large: &Wire, kinds: &[&Kind]) -> Result<f64> {
        let mut worst = 0f64;
        for kind in kinds {
            let mut wires = [client(&self.ours, kind)?, client(large, kind)?];
            let (mut entrants, mut answers): (Entrants, Vec<Vec<i64>>) = Default::default();
            for (wire, name) in wires.iter_mut().zip(["on 200,000 keys", "on 2,000,000 keys"]) {
                let asked = Asked::ours(wire, kind, &self.catalog)?;
                let count = asked.commands.len();
                entrants.push(Contender::new(name, wire, asked.commands).loading(count));
                answers.push(asked.answers);
            }
            ensure!(answers[0] == answers[1] || kind.setting == Setting::Sorted, "{} has other matches", kind.name);
            worst = worst.max(contest(kind.name, PIPELINE, |_| 0, entrants)?.lead());
        }
        Ok(worst)
    }

    /// The first ten in an order come from ten times the matches. The other kinds have the same matches, between any two
    /// of which lie nine more keys.
    fn grow(&self, kinds: &[Kind], peers: &Peers, report: &mut Report) -> Result<()> {
        let (sorted, others): (Vec<_>, _) = kinds.iter().partition(|kind| kind.setting == Setting::Sorted);
        for (kinds, catalog, copies, work, most) in [
            (others, &self.catalog, 10, "the same matches", 2.0),
            (sorted, &Catalog::new(10 * PRODUCTS), 1, "the first ten", 1.0),
        ] {
            let mut large = peers.mercator()?;
            large.feed(catalog.hsets(copies).chain([pack_line("RXINDEX WAIT")]))?;
            let work = format!("Ten times the shop: time for {work}, at worst");
            report.hold(work, self.slowdown(&large, &kinds)?, Goal::AtMost(most));
        }
        Ok(())
    }
}

pub fn run(cli: &Cli, report: &mut Report) -> Result<()> {
    let peers = cli.peers()?;
    let catalog = Catalog::new(PRODUCTS);
    let mut shop = Shop {
        catalog,
        ours: peers.mercator()?,
        theirs: peers.redisearch()?,
        stemming: peers.redisearch()?,
        leads: Vec::new(),
    };
    shop.ingest(cli.has_row("Ingest"), report)?;
    let kinds: Vec<Kind> = kinds::all().into_iter().filter(|kind| cli.has_row(kind.name)).collect();
    let firsts = kinds.iter().map(|kind| Ok((kind.name, shop.search(kind)?))).collect::<Result<Vec<_>>>()?;
    print_figures("Mercator's first query of a kind, in ms", &firsts);
    cli.rows().is_none().then(|| shop.weigh(&peers, report)).transpose()?;
    cli.has_row("growth").then(|| shop.grow(&kinds, &peers, report)).transpose()?;
    let counts = ["RXQUERY <word> COUNT", "FT.SEARCH ix <word> VERBATIM LIMIT 0 0"];
    for (name, queries) in [("One field updated", None), ("A write and a query in turn", Some(counts))] {
        cli.has_row(name).then(|| shop.update(name, queries)).transpose()?;
    }
    report.hold_all("Shop", "RediSearch", &shop.leads);
    Ok(())
}
