//! Words and lines from the places of glyphs. A PDF need hold neither spaces nor line ends.

/// The least gaps, in ems, that mean a new line, a new word and a new column.
const LINE_GAP: f32 = 0.6;
const WORD_GAP: f32 = 0.15;
const COLUMN_GAP: f32 = 2.0;
/// U+FB00 and on.
const LIGATURES: [&str; 7] = ["ff", "fi", "fl", "ffi", "ffl", "st", "st"];

/// A PDF transformation: `[a b c d e f]`.
#[derive(Clone, Copy)]
pub(super) struct Matrix(pub [f32; 6]);

impl Default for Matrix {
    fn default() -> Self {
        Self::shift(0.0, 0.0)
    }
}

impl Matrix {
    pub fn shift(x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y])
    }

    pub fn then(self, next: Self) -> Self {
        let ([a, b, c, d, e, f], [p, q, r, s, t, u]) = (self.0, next.0);
        let turn = |x: f32, y: f32| (x * p + y * r, x * q + y * s);
        let ((a, b), (c, d), (e, f)) = (turn(a, b), turn(c, d), turn(e, f));
        Self([a, b, c, d, e + t, f + u])
    }
}

#[derive(Default)]
pub(super) struct Lines {
    text: String,
    /// Where the last glyph ended, and its em.
    last: Option<(f32, f32, f32)>,
}

impl Lines {
    /// `place` maps the glyph's em square onto the page, and `width` is in ems.
    pub fn add(&mut self, text: &str, place: Matrix, width: f32) {
        let [a, b, c, d, x, y] = place.0;
        let em = c.hypot(d);
        if let Some((last_x, last_y, last_em)) = self.last {
            let (dx, dy, unit) = (x - last_x, y - last_y, a.hypot(b) * em.max(last_em));
            let (along, across) = ((dx * a + dy * b) / unit, (dy * a - dx * b) / unit);
            if across.abs() > LINE_GAP {
                self.end_line();
            } else if along.abs() > COLUMN_GAP {
                self.separate('\t');
            } else if along > WORD_GAP && !text.starts_with(' ') {
                self.separate(' ');
            }
        }
        self.last = Some((x + a * width, y + b * width, em));
        for c in text.chars().filter(|c| !c.is_control() || c.is_whitespace()) {
            match (c as usize).checked_sub(0xFB00).and_then(|at| LIGATURES.get(at)) {
                Some(letters) => self.text.push_str(letters),
                None => self.text.push(if c.is_whitespace() { ' ' } else { c }),
            }
        }
    }

    pub fn separate(&mut self, gap: char) {
        if self.text.ends_with(|c: char| !c.is_whitespace()) {
            self.text.push(gap);
        }
    }

    fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end().len());
        self.separate('\n');
    }

    pub fn finish(mut self) -> String {
        self.end_line();
        self.text
    }
}
