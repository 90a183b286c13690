//! The latest messages, each marked with what the faults did to it.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::{Snapshot, boxed, frame_in, stopwatch, theirs};
use crate::dashboard::feed::Logged;
use crate::lang::Duration;
use crate::mqtt::{ClientId, Harm};

pub(super) fn draw(frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
    let counts = snapshot.outcome.messages;
    let title = vec!["Messages".into(), format!(" {} sent, {} dropped", counts.sent, counts.dropped).not_bold().dim()];
    let inner = frame_in(frame, area, boxed(title));
    let messages = snapshot.feed.messages(snapshot.member);
    let latest = messages.iter().skip(messages.len().saturating_sub(inner.height.into()));
    let lines: Vec<Line> = latest.map(|logged| line(logged, snapshot, inner.width >= 64)).collect();
    frame.render_widget(Paragraph::new(lines), inner);
}

fn line(logged: &Logged, snapshot: &Snapshot, is_wide: bool) -> Line<'static> {
    let name = |id: ClientId| snapshot.clients[id.0].label();
    let mut line = Line::from((stopwatch(logged.message.sent_at, snapshot.horizon) + " ").dim());
    for harm in &logged.harms {
        let mark = match harm {
            Harm::Delayed(delay) if delay.micros() >= 1000 => {
                format!("DELAYED {}", Duration::from_micros(delay.micros() / 1000 * 1000)).yellow()
            }
            Harm::Dropped => "DROPPED".red().reversed(),
            Harm::Failed(status) => format!("FAILED {status}").red().reversed(),
            other => other.word().to_uppercase().yellow(),
        };
        line.extend([mark.bold(), " ".into()]);
    }
    if is_wide {
        let to = logged.first_receiver.map_or("", |receiver| name(receiver));
        let others = if logged.receivers > 1 { format!("+{}", logged.receivers - 1) } else { String::new() };
        line.push_span(theirs(&format!("{:14} ", format!("{}→{to}{others}", name(logged.message.sender)))).cyan());
    }
    if let Some(status) = logged.status {
        let mark = format!("{status} ");
        line.push_span(if status < 400 { mark.green() } else { mark.red() });
    }
    line.push_span(theirs(&logged.message.body.to_string()));
    line
}
