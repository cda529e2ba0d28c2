//! A time as a caller gives it: an age, a date or a timestamp.

use jiff::{Span, SpanRelativeTo, Timestamp, civil::DateTime, tz::Offset};

use crate::{
    error::{ErrorKind, Result},
    text::clip,
};

/// As `until`, a date includes that whole day.
pub fn moment(argument: &str, text: &str, now: Timestamp) -> Result<Timestamp> {
    let today = Offset::UTC.to_datetime(now).date();
    let text = &match text.trim().to_lowercase().as_str() {
        "today" => today.to_string(),
        "yesterday" => today.yesterday().unwrap_or(today).to_string(),
        lower if lower.starts_with(|c: char| c.is_ascii_digit()) && !lower.contains('-') => lower.to_owned(),
        _ => text.trim().to_owned(),
    };
    let in_utc = || {
        let wall: DateTime = text.trim_end_matches(" UTC").parse().ok()?;
        let whole_day = argument == "until" && !text.contains(':');
        Offset::UTC.to_timestamp(if whole_day { wall.tomorrow().ok()? } else { wall }).ok()
    };
    let ago = || {
        now.checked_sub(text.parse::<Span>().ok()?.abs().to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()
    };
    text.parse().ok().or_else(in_utc).or_else(ago).ok_or_else(|| {
        ErrorKind::BadInput.because(format!(
            "`{argument}` is '{}', which is no time. Use an age (90m, 24h, 7d), a date (2026-05-04) or a time (2026-05-04T06:00:00+02:00).",
            clip(text, 60)
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_times_as_people_give_them() {
        let now = "2026-05-10T12:00:00Z".parse().unwrap();
        for (argument, text, time) in [
            ("since", "24h", "2026-05-09T12:00:00Z"),
            ("since", "2 days ago", "2026-05-08T12:00:00Z"),
            ("since", "Yesterday", "2026-05-09T00:00:00Z"),
            ("since", "1W", "2026-05-03T12:00:00Z"),
            ("since", "2026-05-04", "2026-05-04T00:00:00Z"),
            ("until", "2026-05-04", "2026-05-05T00:00:00Z"),
            ("until", "2026-05-04 06:30", "2026-05-04T06:30:00Z"),
            ("since", "2026-05-04T06:00:00+02:00", "2026-05-04T04:00:00Z"),
        ] {
            assert_eq!(moment(argument, text, now).unwrap().to_string(), time);
        }
        assert!(moment("since", "04/05/2026", now).unwrap_err().message.contains("a date (2026-05-04)"));
    }
}
