//! Each device's state, and what it shows.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{Snapshot, boxed, clipped, frame_in, theirs};
use crate::dashboard::snapshot::DeviceView;
use crate::lang::Value;

pub(super) fn draw(frame: &mut Frame, area: Rect, snapshot: &Snapshot) {
    let room = usize::from(area.height.saturating_sub(2));
    let has_news = |device: &&DeviceView| !device.is_connected || device.state.is_some() || !device.shown.is_empty();
    let (lively, blank): (Vec<_>, Vec<_>) = snapshot.devices.iter().partition(has_news);
    let mut devices: Vec<&DeviceView> = lively.into_iter().chain(blank).take(room).collect();
    devices.sort_by_key(|device| device.id);
    let all = (snapshot.scenario.clients.len() - 1).max(snapshot.devices.len());
    let title = if devices.len() < all { format!("Devices, {} of {all}", devices.len()) } else { "Devices".into() };
    let inner = frame_in(frame, area, boxed(title));
    let name = |device: &DeviceView| theirs(&crate::lang::shorten(&snapshot.clients[device.id.0].name, 24));
    let gutter = devices.iter().map(|device| name(device).width()).max().unwrap_or(0);
    let mut spare = room - devices.len();
    let mut lines = Vec::new();
    for device in devices {
        let mut line = Line::from(format!("{:gutter$}", name(device).content).bold());
        for item in items(device) {
            let is_too_wide = line.width() + item.iter().map(Span::width).sum::<usize>() > inner.width.into();
            if is_too_wide && line.width() > gutter && spare > 0 {
                spare -= 1;
                lines.push(std::mem::replace(&mut line, Line::from(" ".repeat(gutter))));
            }
            line.extend(item);
        }
        lines.push(line);
    }
    frame.render_widget(clipped(lines, inner.width), inner);
}

/// A flag is a lamp, lit or not.
fn items(device: &DeviceView) -> Vec<Vec<Span<'static>>> {
    let mut items = Vec::new();
    if !device.is_connected {
        items.push(vec![" ".into(), "OFFLINE".red().bold()]);
    }
    items.extend(device.state.map(|state| vec![" ".into(), theirs(state).cyan()]));
    for (name, value) in device.shown.iter().filter(|(name, _)| device.state.is_none() || *name != "state") {
        items.push(match value {
            Value::Bool(true) => vec![theirs(&format!(" ●{name}")).yellow().bold()],
            Value::Bool(false) => vec![theirs(&format!(" ○{name}")).dim()],
            Value::Null => vec![theirs(&format!(" {name} -")).dim()],
            Value::Float(number) if number.to_string().len() > 12 => {
                vec![theirs(&format!(" {name} ")).dim(), crate::lang::figure(*number).into()]
            }
            value => vec![theirs(&format!(" {name} ")).dim(), theirs(&crate::lang::shorten(&value.to_string(), 40))],
        });
    }
    items
}
