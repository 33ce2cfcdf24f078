//! Errors and warnings as data, and the source files that they point into.

mod code;
mod render;
mod source;

pub use code::{Code, Severity};
pub use render::{printable, render, to_json};
pub use source::{FileId, Origin, Place, Sources, Span};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub code: Code,
    pub message: String,
    pub place: Place,
    /// What to say under `place`; may be empty.
    pub label: String,
    /// Other places that explain the cause.
    pub related: Vec<(Place, String)>,
    pub help: Option<String>,
    /// A replacement that an editor can offer.
    pub fix: Option<Box<(Place, String)>>,
}

impl Diagnostic {
    pub fn new(code: Code, place: impl Into<Place>, message: impl Into<String>) -> Diagnostic {
        let (message, place) = (message.into(), place.into());
        Diagnostic { code, message, place, label: String::new(), related: Vec::new(), help: None, fix: None }
    }

    pub fn label(mut self, label: impl Into<String>) -> Diagnostic {
        self.label = label.into();
        self
    }

    pub fn related(mut self, place: impl Into<Place>, label: impl Into<String>) -> Diagnostic {
        self.related.push((place.into(), label.into()));
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Diagnostic {
        self.help = Some(help.into());
        self
    }

    pub fn fix(mut self, place: impl Into<Place>, replacement: impl Into<String>) -> Diagnostic {
        self.fix = Some(Box::new((place.into(), replacement.into())));
        self
    }

    /// Offers the candidate that is nearest to `name`, if one is near enough to be a slip.
    pub fn suggest<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        match nearest(name, candidates) {
            Some(near) => self.help(format!("did you mean `{near}`?")),
            None => self,
        }
    }

    /// Like [`Self::suggest`], where the diagnostic's place holds just `name`, so that an editor can replace it.
    pub fn respell<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        match nearest(name, candidates) {
            Some(near) => self.replace_with(near),
            None => self,
        }
    }

    pub fn replace_with(self, right: &str) -> Diagnostic {
        let place = self.place;
        self.help(format!("did you mean `{right}`?")).fix(place, right)
    }

    pub fn is_error(&self) -> bool {
        self.code.severity() == Severity::Error
    }

    /// Moves a diagnostic whose places are relative to a statement to where that statement stands.
    pub fn moved_to(mut self, origin: Origin) -> Diagnostic {
        let others = self.related.iter_mut().chain(self.fix.as_deref_mut()).map(|(place, _)| place);
        for place in others.chain([&mut self.place]) {
            *place = origin.place(place.span);
        }
        self
    }
}

/// The names to search for a suggestion: none after many mistakes, since each search reads them all.
pub fn within_budget<I: IntoIterator>(mistakes: usize, candidates: I) -> impl Iterator<Item = I::Item> {
    const MAX_SEARCHES: usize = 20;
    (mistakes < MAX_SEARCHES).then_some(candidates).into_iter().flatten()
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_NAME: usize = 200;
    let tolerance = name.chars().count() / 3;
    let lowered = name.to_lowercase();
    candidates
        .into_iter()
        .filter(|known| *known != name && known.len() <= LONGEST_NAME && known.len().abs_diff(name.len()) <= tolerance)
        .map(|known| (strsim::osa_distance(&lowered, &known.to_lowercase()), known))
        .filter(|&(distance, _)| distance <= tolerance)
        .min()
        .map(|(_, known)| known)
}

/// "1 column", "2 columns".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
