//! The loop: it feeds messages to the model, carries out its effects, and draws when it changed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures::future::LocalBoxFuture;
use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use nix::sys::signal::{Signal, killpg, raise};
use ratatui::layout::Rect;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::task::AbortOnDropHandle;

use super::message::{Effect, EngineRequest, Message};
use super::model::{App, Now};
use super::settings::Appearance;
use super::terminal::{Terminal, edit_outside, unblock_after_signal};
use super::{Loader, Reload, export, view};
use crate::backend::Backend;
use crate::incident::IncidentId;

/// A key is drawn at once. News from the engine waits this long, so that a storm costs few frames.
const FRAME_GAP: Duration = Duration::from_millis(40);

/// Where a screen's data comes from. Only an engine can be asked to do anything.
pub enum DataSource<'a> {
    Engine(Arc<dyn Backend>, Reload<'a>),
    Recording(Loader),
    Nothing,
}

struct Driver<'a> {
    app: App,
    /// A replay opened from the live screen, which goes on following the engine beneath it.
    replay: Option<App>,
    origin: DataSource<'a>,
    config_folder: PathBuf,
    /// `None` while an editor has it.
    terminal: Option<Terminal>,
    tasks: FuturesUnordered<LocalBoxFuture<'static, Message>>,
    drawn_at: Instant,
    next_frame: Option<Instant>,
    has_quit: bool,
}

/// Runs a screen until it is left, and gives back its model.
pub async fn run(app: App, origin: DataSource<'_>, config_folder: PathBuf) -> anyhow::Result<App> {
    let listen = |which: Signal| -> anyhow::Result<_> {
        let mut arrivals = signal(SignalKind::from_raw(which as i32))?;
        Ok(stream::poll_fn(move |context| arrivals.poll_recv(context)).map(move |()| which))
    };
    let watched =
        [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTSTP];
    let mut signals =
        stream::select_all(watched.map(listen).into_iter().collect::<Result<Vec<_>, _>>()?);
    // It outlives the driver, whose giving back of the terminal can block too.
    let _watchdog = AbortOnDropHandle::new(tokio::spawn(unblock_after_signal()));
    let mut driver = Driver {
        terminal: Some(Terminal::take(app.look.settings.mouse)?),
        app,
        replay: None,
        origin,
        config_folder,
        tasks: FuturesUnordered::new(),
        drawn_at: Instant::now(),
        next_frame: None,
        has_quit: false,
    };
    driver.draw()?;
    let updates = match &driver.origin {
        DataSource::Engine(backend, _) => backend.follow(),
        DataSource::Recording(_) | DataSource::Nothing => stream::pending().boxed(),
    };
    let mut updates =
        updates.map(Message::Update).chain(stream::iter([Message::EngineStopped])).fuse();
    while !driver.has_quit {
        tokio::select! {
            biased;
            Some(which) = signals.next() => driver.on_signal(which)?,
            event = next_event(&mut driver.terminal) => driver.on_events(event)?,
            () = sleep_until(driver.next_frame) => driver.draw()?,
            Some(message) = driver.tasks.next() => driver.on_message(message)?,
            Some(message) = updates.next() => driver.on_message(message)?,
        }
        // A stream that is always ready would keep the timer from ever being looked at.
        if driver.next_frame.is_some_and(|due| due <= Instant::now()) && !driver.has_quit {
            driver.draw()?;
        }
    }
    Ok(driver.app)
}

type Stamped = (crossterm::event::Event, Instant);

async fn next_event(terminal: &mut Option<Terminal>) -> Option<Stamped> {
    match terminal {
        Some(terminal) => terminal.events.recv().await,
        None => std::future::pending().await,
    }
}

async fn sleep_until(moment: Option<Instant>) {
    match moment {
        Some(moment) => tokio::time::sleep_until(moment.into()).await,
        None => std::future::pending().await,
    }
}

impl Driver<'_> {
    fn front(&mut self) -> &mut App {
        self.replay.as_mut().unwrap_or(&mut self.app)
    }

    fn draw(&mut self) -> anyhow::Result<()> {
        let Some(terminal) = &mut self.terminal else { return self.wait_for_editor() };
        ensure!(terminal.is_taken(), "a part of guardian crashed, so the screen was closed");
        let app = self.replay.as_mut().unwrap_or(&mut self.app);
        let drawn = terminal.draw(|buffer| {
            app.prepare(buffer.area, Now::read());
            view::draw(app, buffer);
        });
        // The terminal has hung up, which is a way of leaving.
        self.has_quit |= drawn.is_err();
        self.drawn_at = Instant::now();
        app.painted(self.drawn_at);
        self.next_frame = app.next_change();
        self.perform_effects()
    }

    /// Nothing is drawn while an editor has the terminal, but its action must still be held.
    fn wait_for_editor(&mut self) -> anyhow::Result<()> {
        self.app.now = Now::read();
        self.app.renew_hold();
        self.next_frame = self.app.next_change();
        self.perform_effects()
    }

    /// Takes every key that has already arrived, so that they cost one frame.
    fn on_events(&mut self, mut next: Option<Stamped>) -> anyhow::Result<()> {
        self.has_quit |= next.is_none();
        while let Some((event, instant)) = next.filter(|_| !self.has_quit) {
            self.front().update(Message::Input(event), Now { instant, ..Now::read() });
            self.perform_effects()?;
            next = self.terminal.as_mut().and_then(|terminal| terminal.events.try_recv().ok());
        }
        self.next_frame = Some(Instant::now());
        Ok(())
    }

    fn on_message(&mut self, message: Message) -> anyhow::Result<()> {
        let is_news = matches!(message, Message::Update(_));
        if matches!(message, Message::EditedOutside(_)) {
            self.take_terminal()?;
        }
        match message {
            Message::Recorded(Ok(records)) => {
                self.replay = App::replay(self.app.look.clone(), records, None);
            }
            Message::Said(_) | Message::Themed(Err(_)) => self.front().update(message, Now::read()),
            Message::Loaded { .. } | Message::Themed(Ok(_)) if self.replay.is_some() => {
                self.front().update(message.clone(), Now::read());
                self.app.update(message, Now::read());
            }
            other => self.app.update(other, Now::read()),
        }
        let due = if is_news { self.drawn_at + FRAME_GAP } else { Instant::now() };
        self.next_frame = Some(self.next_frame.map_or(due, |planned| planned.min(due)));
        self.perform_effects()
    }

    fn on_signal(&mut self, which: Signal) -> anyhow::Result<()> {
        match which {
            Signal::SIGTSTP => {
                let had_terminal = self.terminal.take().is_some();
                raise(Signal::SIGSTOP)?;
                if had_terminal {
                    self.take_terminal()?;
                }
            }
            // These keys were pressed in the editor, and are meant for it.
            Signal::SIGINT | Signal::SIGQUIT if self.terminal.is_none() => {}
            _ => self.has_quit = true,
        }
        Ok(())
    }

    fn take_terminal(&mut self) -> anyhow::Result<()> {
        self.terminal = Some(Terminal::take(self.app.look.settings.mouse)?);
        // Whatever was typed while the screen was away must not answer a dialog.
        self.front().prepare(Rect::ZERO, Now::read());
        self.next_frame = Some(Instant::now());
        Ok(())
    }

    fn perform_effects(&mut self) -> anyhow::Result<()> {
        for effect in self.replay.as_mut().map(App::take_effects).unwrap_or_default() {
            match effect {
                Effect::Quit => {
                    self.replay = None;
                    self.next_frame = Some(Instant::now());
                }
                Effect::Ask(_) => {}
                other => self.perform(other)?,
            }
        }
        self.app.take_effects().into_iter().try_for_each(|effect| self.perform(effect))
    }

    fn perform(&mut self, effect: Effect) -> anyhow::Result<()> {
        match (effect, &mut self.terminal) {
            (Effect::Quit, _) => self.has_quit = true,
            (Effect::Ask(request), _) => self.ask(request),
            (Effect::Load { incident, seq }, _) => {
                let loading = self.loader(incident).context("nothing to load from")?(seq);
                self.start(loading, move |result| Message::Loaded { incident, seq, result });
            }
            (Effect::Export { incident, path }, _) => self.export(incident, path),
            (Effect::Reload, _) => self.reload(),
            (Effect::Theme(name), _) => {
                let theme = self.app.look.settings.load_theme(&name, &self.config_folder);
                self.on_message(Message::Themed(theme.map_err(|error| format!("{error:#}"))))?;
            }
            (Effect::EditOutside(text), terminal) => {
                *terminal = None;
                self.start(edit_outside(text), |result| {
                    Message::EditedOutside(result.map_err(|error| format!("{error:#}")))
                });
            }
            // The whole job stops, as it would outside raw mode, or the shell would not take over.
            (Effect::Suspend, _) => killpg(nix::unistd::getpgrp(), Signal::SIGTSTP)?,
            (Effect::Redraw, Some(terminal)) => terminal.clear()?,
            (Effect::Copy(text), Some(terminal)) => terminal.copy(&text)?,
            (Effect::Ring, Some(terminal)) => terminal.ring()?,
            (Effect::Notify(text), Some(terminal)) => terminal.notify(&text)?,
            (Effect::Redraw | Effect::Copy(_) | Effect::Ring | Effect::Notify(_), None) => {}
        }
        Ok(())
    }

    fn ask(&self, request: EngineRequest) {
        let DataSource::Engine(backend, _) = &self.origin else { return };
        match request {
            EngineRequest::Submit(intent) => {
                self.start(backend.submit(intent.clone()), |result| {
                    Message::Submitted(intent, result)
                });
            }
            EngineRequest::Check(incident, call) => {
                self.start(backend.check(incident, call.clone()), |result| {
                    Message::Checked(call, result)
                });
            }
            EngineRequest::Explore(incident, lookup) => {
                self.start(backend.explore(incident, lookup.clone()), |result| {
                    Message::Explored(lookup, result)
                });
            }
            EngineRequest::Tools => self.start(backend.tools(), Message::Tools),
            EngineRequest::Prompt(incident) => {
                self.start(backend.prompt(incident), Message::Prompt)
            }
            EngineRequest::History => self.start(backend.incidents(), Message::History),
            EngineRequest::Records(incident) => {
                self.start(backend.records(incident), Message::Recorded)
            }
        }
    }

    fn reload(&mut self) {
        let DataSource::Engine(_, reload) = &self.origin else { return };
        match reload().and_then(|settings| Appearance::new(&settings, &self.config_folder)) {
            Ok(look) => {
                self.app.look = look;
                self.app.say("read the config again; it takes effect once no call is running");
            }
            Err(error) => self.app.complain(format!("the old config stays: {error:#}")),
        }
    }

    fn export(&mut self, incident: IncidentId, path: PathBuf) {
        let (known, load) = (self.front().recorded().map(<[_]>::to_vec), self.loader(incident));
        let records = match (known, &self.origin) {
            (None, DataSource::Engine(backend, _)) => backend.records(incident),
            (known, _) => std::future::ready(Ok(known.unwrap_or_default())).boxed(),
        };
        if let Some(load) = load {
            self.start(export::write(records, load, path), |result| {
                Message::Said(result.map_err(|error| format!("{error:#}")))
            });
        }
    }

    fn loader(&self, incident: IncidentId) -> Option<Loader> {
        match &self.origin {
            DataSource::Engine(backend, _) => {
                let backend = Arc::clone(backend);
                Some(Arc::new(move |seq| backend.attachment(incident, seq)))
            }
            DataSource::Recording(load) => Some(Arc::clone(load)),
            DataSource::Nothing => None,
        }
    }

    fn start<T>(
        &self,
        task: impl Future<Output = T> + 'static,
        report: impl FnOnce(T) -> Message + 'static,
    ) {
        self.tasks.push(async move { report(task.await) }.boxed_local());
    }
}
