//! Steps, and how traversers pass from one to the next.

use std::any::Any;

use rx_base::Result;

use super::Run;
use super::batch::{Batch, Gatherer, Item, Kind};
use super::links::Leg;
use super::sieve::Sieve;
use super::traverser::Traverser;
use super::value::Value;

/// Whether the steps further on can use more traversers.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    More,
    Stop,
}

/// Calls `visit` for each item until it says stop.
#[inline]
pub fn each<T>(items: impl IntoIterator<Item = T>, mut visit: impl FnMut(T) -> Result<Flow>) -> Result<Flow> {
    for item in items {
        if visit(item)? == Flow::Stop {
            return Ok(Flow::Stop);
        }
    }
    Ok(Flow::More)
}

/// What a step keeps between traversers. The step itself never changes, so one compiled traversal can run many times.
#[derive(Default)]
pub struct Memory(Option<Box<dyn Any>>);

impl Memory {
    #[inline]
    pub fn get<T: Default + 'static>(&mut self) -> &mut T {
        self.0.get_or_insert_with(|| Box::new(T::default())).downcast_mut().expect("a step keeps one type")
    }
}

/// What a step can be given besides single traversers.
#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    Traversers,
    Batches,
    /// Those, and a [mere number](Run::crowd_of) in the place of any traversers.
    Number,
}

pub trait Step {
    /// A step must cope with traversers that come after it has said stop.
    fn push(&self, run: &Run, memory: &mut Memory, traverser: Traverser, next: &mut Next) -> Result<Flow>;

    fn takes(&self, _: &Run) -> Takes {
        Takes::Traversers
    }

    /// It has the same outcome as pushing each traverser would. It is called only for a step that takes batches.
    fn push_batch(&self, run: &Run, memory: &mut Memory, batch: Batch, next: &mut Next) -> Result<Flow> {
        one_by_one(self, run, memory, &batch, next)
    }

    fn as_sieve(&self) -> Option<&dyn Sieve> {
        None
    }

    /// If it is a hop and nothing else.
    fn as_leg(&self) -> Option<&Leg> {
        None
    }

    /// No more traversers come for now. Inside `repeat` they come again in the next round.
    fn finish(&self, _: &Run, _: &mut Memory, _: &mut Next) -> Result<Flow> {
        Ok(Flow::More)
    }
}

pub fn one_by_one(
    step: &(impl Step + ?Sized),
    run: &Run,
    memory: &mut Memory,
    batch: &Batch,
    next: &mut Next,
) -> Result<Flow> {
    each(batch.items.iter(), |item| step.push(run, memory, batch.traverser(run, item)?, next))
}

pub type Sink<'a> = &'a mut dyn FnMut(Traverser) -> Result<Flow>;

/// The steps after the present one.
pub struct Next<'a> {
    steps: &'a [Box<dyn Step>],
    memories: &'a mut [Memory],
    sink: &'a mut (dyn FnMut(Traverser) -> Result<Flow> + 'a),
}

impl Next<'_> {
    #[inline]
    pub fn push(&mut self, run: &Run, traverser: Traverser) -> Result<Flow> {
        run.meter.tick(1 + traverser.value.weight() / 32)?;
        match (self.steps, &mut *self.memories) {
            ([step, steps @ ..], [memory, memories @ ..]) => {
                step.push(run, memory, traverser, &mut Next { steps, memories, sink: self.sink })
            }
            _ => (self.sink)(traverser),
        }
    }

    /// A run that writes takes its traversers one by one, since each may change what the next one meets.
    #[inline]
    pub fn takes(&self, run: &Run) -> Takes {
        let is_batched = !(run.program.writes || run.program.setup.is_literal);
        self.steps.first().filter(|_| is_batched).map_or(Takes::Traversers, |step| step.takes(run))
    }

    pub fn push_batch(&mut self, run: &Run, batch: Batch) -> Result<Flow> {
        match (self.takes(run), self.steps, &mut *self.memories) {
            _ if batch.items.is_empty() => Ok(Flow::More),
            (Takes::Batches | Takes::Number, [step, steps @ ..], [memory, memories @ ..]) => {
                run.meter.tick(2 + batch.items.len() / 4)?;
                step.push_batch(run, memory, batch, &mut Next { steps, memories, sink: self.sink })
            }
            _ => each(batch.items.iter(), |item| self.push(run, batch.traverser(run, item)?)),
        }
    }

    /// Any number of them, in batches.
    pub fn push_items(&mut self, run: &Run, parent: &Traverser, kind: Kind, items: &[Item]) -> Result<Flow> {
        let mut gatherer = Gatherer::new(parent, kind);
        let flow = gatherer.extend(run, self, items, |item| *item)?;
        gatherer.finish(run, self, flow)
    }

    /// Those that differ only in their elements go on in batches.
    pub fn push_all(&mut self, run: &Run, traversers: impl IntoIterator<Item = Traverser>) -> Result<Flow> {
        let mut traversers = traversers.into_iter().peekable();
        let is_batched =
            traversers.size_hint().0 > 1 && !run.program.setup.tracks_paths && self.takes(run) != Takes::Traversers;
        while let Some(first) = traversers.next() {
            let is_alike = |other: &Traverser| is_batched && first.is_alike(other);
            let flow = if traversers.peek().is_some_and(is_alike) {
                let mut gatherer =
                    Gatherer::new(&first, if let Value::Edge(_) = first.value { Kind::Edges } else { Kind::Vertices });
                let alike = std::iter::from_fn(|| traversers.next_if(is_alike).map(|other| Item::of(&other)));
                let flow = each([Item::of(&first)].into_iter().chain(alike), |item| gatherer.add(run, self, item))?;
                gatherer.finish(run, self, flow)?
            } else {
                self.push(run, first)?
            };
            if flow == Flow::Stop {
                return Ok(flow);
            }
        }
        Ok(Flow::More)
    }
}

#[derive(Default)]
pub struct Traversal {
    pub steps: Vec<Box<dyn Step>>,
    /// Whether a step looks at several traversers together, so that they cannot be run one by one.
    pub has_barrier: bool,
    /// Whether it writes or has a side effect, and so must run to its end even when one result is enough.
    pub has_effect: bool,
}

/// The memories of a traversal's steps.
#[derive(Default)]
pub struct Progress(smallvec::SmallVec<[Memory; 4]>);

impl Progress {
    /// That of the last step, once the traversal has been fed.
    pub fn last<T: Default + 'static>(&mut self) -> &mut T {
        self.0.last_mut().expect("the traversal has a step").get()
    }
}

impl Traversal {
    /// The way into its first step.
    pub fn feed<'a>(&'a self, progress: &'a mut Progress, sink: Sink<'a>) -> Next<'a> {
        progress.0.resize_with(self.steps.len(), Memory::default);
        Next { steps: &self.steps, memories: &mut progress.0, sink }
    }

    pub fn finish(&self, run: &Run, progress: &mut Progress, sink: Sink) -> Result<()> {
        progress.0.resize_with(self.steps.len(), Memory::default);
        let (mut steps, mut memories) = (&self.steps[..], &mut progress.0[..]);
        while let (Some(step), Some(memory)) = (steps.split_off_first(), memories.split_off_first_mut()) {
            step.finish(run, memory, &mut Next { steps, memories, sink })?;
        }
        Ok(())
    }

    /// Runs on these traversers and no others. Says stop only if `sink` did, which then gets nothing more.
    pub fn run_with(
        &self,
        run: &Run,
        progress: &mut Progress,
        inputs: impl IntoIterator<Item = Traverser>,
        sink: Sink,
    ) -> Result<Flow> {
        let mut flow = Flow::More;
        let mut until_stopped = |traverser| {
            if flow == Flow::More {
                flow = sink(traverser)?;
            }
            Ok(flow)
        };
        self.feed(progress, &mut until_stopped).push_all(run, inputs)?;
        self.finish(run, progress, &mut until_stopped)?;
        Ok(flow)
    }

    pub fn run(&self, run: &Run, input: Traverser, sink: Sink) -> Result<Flow> {
        self.run_with(run, &mut Progress::default(), [input], sink)
    }

    pub fn first(&self, run: &Run, input: &Traverser) -> Result<Option<Value>> {
        let mut first = None;
        self.run(run, input.single(), &mut |result| {
            first.get_or_insert(result.value);
            Ok(Flow::Stop)
        })?;
        Ok(first)
    }

    pub fn yields(&self, run: &Run, input: &Traverser) -> Result<bool> {
        Ok(self.first(run, input)?.is_some())
    }

    /// Runs to the end, and says whether anything came out.
    pub fn exhaust(&self, run: &Run, input: &Traverser) -> Result<bool> {
        let mut any = false;
        self.run(run, input.single(), &mut |_| {
            any = true;
            Ok(Flow::More)
        })?;
        Ok(any)
    }
}

pub type Built = Result<Box<dyn Step>>;

/// A step made of two functions, with a `State` that starts as its default.
pub fn stateful<State: Default + 'static>(
    push: impl Fn(&Run, &mut State, Traverser, &mut Next) -> Result<Flow> + 'static,
    finish: impl Fn(&Run, &mut State, &mut Next) -> Result<Flow> + 'static,
) -> Built {
    struct Stateful<State, Push, Finish>(Push, Finish, std::marker::PhantomData<State>);
    impl<State, Push, Finish> Step for Stateful<State, Push, Finish>
    where
        State: Default + 'static,
        Push: Fn(&Run, &mut State, Traverser, &mut Next) -> Result<Flow>,
        Finish: Fn(&Run, &mut State, &mut Next) -> Result<Flow>,
    {
        fn push(&self, run: &Run, memory: &mut Memory, traverser: Traverser, next: &mut Next) -> Result<Flow> {
            (self.0)(run, memory.get(), traverser, next)
        }

        fn finish(&self, run: &Run, memory: &mut Memory, next: &mut Next) -> Result<Flow> {
            (self.1)(run, memory.get(), next)
        }
    }
    Ok(Box::new(Stateful(push, finish, std::marker::PhantomData)))
}

pub fn stateless(push: impl Fn(&Run, Traverser, &mut Next) -> Result<Flow> + 'static) -> Built {
    struct Stateless<Push>(Push);
    impl<Push: Fn(&Run, Traverser, &mut Next) -> Result<Flow>> Step for Stateless<Push> {
        fn push(&self, run: &Run, _: &mut Memory, traverser: Traverser, next: &mut Next) -> Result<Flow> {
            (self.0)(run, traverser, next)
        }
    }
    Ok(Box::new(Stateless(push)))
}

/// Gives a step a way of its own with batches. That says none for a batch which the step is to take one by one.
pub fn batched<State: Default + 'static>(
    step: Built,
    takes: Takes,
    push_batch: impl Fn(&Run, &mut State, &mut Batch, &mut Next) -> Result<Option<Flow>> + 'static,
) -> Built {
    struct Batched<State, Push>(Box<dyn Step>, Takes, Push, std::marker::PhantomData<State>);
    impl<State: Default + 'static, Push> Step for Batched<State, Push>
    where
        Push: Fn(&Run, &mut State, &mut Batch, &mut Next) -> Result<Option<Flow>>,
    {
        fn push(&self, run: &Run, memory: &mut Memory, traverser: Traverser, next: &mut Next) -> Result<Flow> {
            self.0.push(run, memory, traverser, next)
        }

        fn takes(&self, _: &Run) -> Takes {
            self.1
        }

        fn push_batch(&self, run: &Run, memory: &mut Memory, mut batch: Batch, next: &mut Next) -> Result<Flow> {
            (self.2)(run, memory.get(), &mut batch, next)?
                .map_or_else(|| one_by_one(self, run, memory, &batch, next), Ok)
        }

        fn finish(&self, run: &Run, memory: &mut Memory, next: &mut Next) -> Result<Flow> {
            self.0.finish(run, memory, next)
        }
    }
    Ok(Box::new(Batched(step?, takes, push_batch, std::marker::PhantomData)))
}

pub fn pass() -> Built {
    stateless(|run, traverser, next| next.push(run, traverser))
}

pub fn filter(test: impl Fn(&Run, &Traverser) -> Result<bool> + 'static) -> Built {
    stateless(
        move |run, traverser, next| if test(run, &traverser)? { next.push(run, traverser) } else { Ok(Flow::More) },
    )
}

/// A traverser for which `map` has no value ends here.
pub fn map(map: impl Fn(&Run, &Traverser) -> Result<Option<Value>> + 'static) -> Built {
    stateless(move |run, traverser, next| {
        map(run, &traverser)?.map_or(Ok(Flow::More), |value| next.push(run, run.split(&traverser, value)))
    })
}

pub fn map_value(convert: impl Fn(&Run, &Value) -> Result<Value> + 'static) -> Built {
    map(move |run, traverser| convert(run, &traverser.value).map(Some))
}

pub fn flat_map(expand: impl Fn(&Run, &Traverser) -> Result<Vec<Value>> + 'static) -> Built {
    stateless(move |run, traverser, next| {
        each(expand(run, &traverser)?, |value| next.push(run, run.split(&traverser, value)))
    })
}

/// Waits for all traversers, and passes on what `work` makes of them.
pub fn barrier(work: impl Fn(&Run, Vec<Traverser>) -> Result<Vec<Traverser>> + 'static) -> Built {
    stateful(
        |run, held: &mut Vec<Traverser>, traverser, _| run.meter.push(held, traverser).map(|()| Flow::More),
        move |run, held, next| next.push_all(run, work(run, std::mem::take(held))?),
    )
}

/// Folds all traversers into one value, or none.
pub fn reduce<State: Default + 'static>(
    add: impl Fn(&Run, &mut State, Traverser) -> Result<()> + 'static,
    result: impl Fn(&Run, State) -> Result<Option<Value>> + 'static,
) -> Built {
    stateful(
        move |run, state, traverser, _| add(run, state, traverser).map(|()| Flow::More),
        move |run, state, next| {
            next.push_all(run, result(run, std::mem::take(state))?.map(|value| run.traverser(value)))
        },
    )
}
