//! Puts the images that an answer names into its text, as `![MEDIA:/a.png](data:...)`.
//!
//! The transcript keeps the tags. A tag is its image's description, so a history that a client
//! sends back can be turned into what the model wrote.

use futures_util::{Stream, StreamExt, stream};
use hermes_runs::{AgentEvent, Event, EventKind, Result};

/// What a tag starts with.
const OPENINGS: [&str; 2] = ["`MEDIA:", "MEDIA:"];
const IMAGE_TARGET: &str = "](data:image/";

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
    /// What was sent ends with the `](` of a Markdown link.
    is_in_link: bool,
    last_sent: Option<char>,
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
                ending.text = self.fill(&ending.text, false);
                released = self.fill(&self.held, self.is_in_link);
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
        let sent: String = self.held.drain(..end).collect();
        for next in sent.chars() {
            self.is_in_link = self.last_sent.replace(next) == Some(']') && next == '(';
        }
        sent
    }

    /// A tag that is the target of a link stays there, as its title.
    fn fill(&self, mut rest: &str, starts_in_link: bool) -> String {
        let mut text = String::new();
        for (tag, url) in &self.images {
            if let Some((before, after)) = rest.split_once(tag.as_str()) {
                text += before;
                if text.ends_with("](") || (text.is_empty() && starts_in_link) {
                    text.extend([url, " (", tag, ")"]);
                } else {
                    text.extend(["![", tag, "](", url, ")"]);
                }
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
    let is_tag = |text: &str| OPENINGS.iter().any(|opening| text.starts_with(opening));
    let (mut text, mut rest) = (String::new(), answer);
    while let Some((before, image)) = rest.split_once(IMAGE_TARGET)
        && let Some((target, after)) = image.split_once(')')
    {
        match (target.split_once(" ("), before.rsplit_once("![")) {
            (Some((_, title)), _) if is_tag(title) => text.extend([before, "](", title]),
            (None, Some((before, tag))) if is_tag(tag) => text.extend([before, tag]),
            _ => text.extend([before, IMAGE_TARGET, target, ")"]),
        }
        rest = after;
    }
    text + rest
}

#[cfg(test)]
mod tests {
    use hermes_runs::{Ending, Reason};

    use super::*;

    #[test]
    fn a_tag_in_a_markdown_image_becomes_its_target_wherever_the_stream_is_cut() {
        let (answer, url) = ("See ![chart](MEDIA:a.png).", "data:image/png;base64,AA==");
        for cut in 0..answer.len() {
            let mut inliner = Inliner::default();
            let sent = inliner.pass(&answer[..cut]) + &inliner.pass(&answer[cut..]);
            inliner.images.push(("MEDIA:a.png".to_owned(), url.to_owned()));
            let whole = sent + &inliner.fill(&inliner.held, inliner.is_in_link);
            assert_eq!(whole, format!("See ![chart]({url} (MEDIA:a.png))."));
            assert_eq!(inliner.fill(answer, false), whole);
            assert_eq!(with_tags(&whole), answer);
        }
    }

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
