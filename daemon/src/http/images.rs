//! Puts the images that an answer names into its text, as `![MEDIA:/a.png](data:...)`.
//!
//! The transcript keeps the tags. A tag is its image's description, so a history that a client
//! sends back can be turned into what the model wrote.

use futures_util::{Stream, StreamExt, stream};
use hermes_runs::{AgentEvent, Event, EventKind, Result};

/// What a tag starts with.
const OPENINGS: [&str; 2] = ["`MEDIA:", "MEDIA:"];

/// A run's events with its images in their text. From a reply's first tag on, text is held back
/// until the reply's end, when the images are known.
pub(super) fn inlined(
    events: impl Stream<Item = Result<Event>>,
) -> impl Stream<Item = Result<Event>> {
    let mut inliner = Inliner::default();
    events.flat_map(move |event| {
        stream::iter(match event {
            Ok(Event { seq, timestamp, kind }) => {
                let kinds = inliner.apply(kind);
                kinds.map(|kind| Ok(Event { seq, timestamp, kind })).collect()
            }
            Err(error) => vec![Err(error)],
        })
    })
}

#[derive(Default)]
struct Inliner {
    held: String,
    /// `held` starts with what looks like a tag.
    has_tag: bool,
    /// Tags and URLs.
    images: Vec<(String, String)>,
}

impl Inliner {
    /// No event is left out, since readers take a gap in the numbers for a crash.
    fn apply(&mut self, mut event: EventKind) -> impl Iterator<Item = EventKind> + use<> {
        let mut released = String::new();
        match &mut event {
            EventKind::Agent(AgentEvent::Text { text }) => *text = self.pass(text),
            EventKind::Agent(AgentEvent::Image { tag, url }) => {
                self.images.push((tag.clone(), std::mem::take(url)));
            }
            EventKind::Agent(AgentEvent::Interim { .. } | AgentEvent::ToolStarted { .. })
            | EventKind::Resumed {} => released = std::mem::take(self).held,
            EventKind::Finished(ending) => {
                ending.text = self.fill(&ending.text);
                released = self.fill(&self.held);
            }
            _ => {}
        }
        let released = Some(released).filter(|text| !text.is_empty());
        released.map(|text| EventKind::Agent(AgentEvent::Text { text })).into_iter().chain([event])
    }

    /// What can be sent now.
    fn pass(&mut self, text: &str) -> String {
        self.held.push_str(text);
        if self.has_tag {
            return String::new();
        }
        let starts = OPENINGS.iter().flat_map(|it| (1..it.len()).map(move |end| &it[..end]));
        let partial = starts.filter(|start| self.held.ends_with(start)).map(str::len).max();
        let (mut end, mut line_start) = (self.held.len() - partial.unwrap_or(0), 0);
        for line in self.held.split_inclusive('\n') {
            if let Some(at) = OPENINGS.iter().filter_map(|opening| line.find(opening)).min() {
                self.has_tag = may_name_a_file(&line[at..]);
                if self.has_tag || !line.ends_with('\n') {
                    end = line_start + at;
                    break;
                }
            }
            line_start += line.len();
        }
        self.held.drain(..end).collect()
    }

    fn fill(&self, mut rest: &str) -> String {
        let mut text = String::new();
        for (tag, url) in &self.images {
            if let Some((before, after)) = rest.split_once(tag.as_str()) {
                text.extend([before, "![", tag, "](", url, ")"]);
                rest = after;
            }
        }
        text + rest
    }
}

/// Tells a tag from a heading such as "SOCIAL MEDIA:", which must not hold up the rest. A very long
/// line passes too, so that it is not searched again for each piece.
fn may_name_a_file(line: &str) -> bool {
    let has_extension = |pair: &[u8]| pair[0] == b'.' && pair[1].is_ascii_alphabetic();
    line.len() > 4096 || line.as_bytes().windows(2).any(has_extension)
}

/// An earlier answer as the model wrote it.
pub(super) fn with_tags(answer: &str) -> String {
    let mut pieces = answer.split("![");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let image = piece.split_once(']').and_then(|(tag, rest)| {
            let (_, after) = rest.strip_prefix("(data:image/")?.split_once(')')?;
            OPENINGS.iter().any(|opening| tag.starts_with(opening)).then_some([tag, after])
        });
        text.extend(image.unwrap_or(["![", piece]));
    }
    text
}

#[cfg(test)]
mod tests {
    use hermes_runs::{Ending, Reason};

    use super::*;

    #[test]
    fn a_heading_holds_back_only_its_own_line() {
        let mut inliner = Inliner::default();
        let sent =
            ["SOCIAL MEDIA: a", " plan.\nOne", " MEDIA:a.png\n", "Two"].map(|it| inliner.pass(it));
        assert_eq!(sent, ["SOCIAL ", "MEDIA: a plan.\nOne", " ", ""]);
    }

    #[test]
    fn however_an_answer_is_cut_its_stream_equals_its_end_and_reads_back() {
        let answer = "Mé ![a](b) `MEDIA:/a.png`, MEDIA:/lost.png and MEDIA:/b.png. MED";
        let shown = "Mé ![a](b) ![`MEDIA:/a.png`](data:image/x), MEDIA:/lost.png and \
                     ![MEDIA:/b.png](data:image/x). MED";
        let characters: Vec<_> = answer.chars().collect();
        for size in 1..=characters.len() {
            let texts = characters.chunks(size).map(|it| it.iter().collect());
            let images = ["`MEDIA:/a.png`", "MEDIA:/b.png"]
                .map(|tag| AgentEvent::Image { tag: tag.into(), url: "data:image/x".into() });
            let events = texts.map(|text| AgentEvent::Text { text }).chain(images);
            let ending = Ending { text: answer.into(), ..Ending::new(Reason::Answered) };
            let events = events.map(EventKind::Agent).chain([EventKind::Finished(ending)]);
            let (mut inliner, mut streamed, mut end) = (Inliner::default(), String::new(), None);
            for event in events.flat_map(|event| inliner.apply(event)) {
                match event {
                    EventKind::Agent(AgentEvent::Text { text }) => streamed.push_str(&text),
                    EventKind::Finished(ending) => end = Some(ending.text),
                    _ => {}
                }
            }
            assert_eq!((streamed.as_str(), end.as_deref()), (shown, Some(shown)), "{size}");
        }
        assert_eq!(with_tags(shown), answer);
    }
}
