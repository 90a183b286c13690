//! Workbooks, and archives of several files. LibreOffice saved those under `workbooks/`.

use crate::rig::{Folder, Ran, xlsx, zip};

fn glucose(content: impl AsRef<[u8]>, options: &[&str]) -> Ran {
    Folder::new().with("log", content).mqrig(&[&["glucose", "log", "--json"], options].concat())
}

/// The `<row>` elements of a sheet of text.
fn rows(csv: &str) -> String {
    let cell = |text| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#);
    csv.lines().map(|line| format!("<row>{}</row>", line.split(',').map(cell).collect::<String>())).collect()
}

#[test]
fn a_workbook_gives_what_its_csv_gives() {
    let csv = "time,glucose (mg/dL)\n2025-03-13 23:55:00,100\n2025-03-14 00:00:00,110.5\n2025-03-14 00:05:00,120\n";
    let expected = glucose(csv, &[]).exits(0).out;
    for workbook in [&include_bytes!("workbooks/readings.xlsx")[..], include_bytes!("workbooks/readings.xls")] {
        let ran = glucose(workbook, &[]).exits(0);
        assert_eq!((&ran.out, &*ran.err), (&expected, ""));
        assert_eq!(glucose(zip(&[("export.xlsx", workbook)]), &[]).exits(0).out, expected);
        glucose(&workbook[..workbook.len() / 2], &[]).exits(2).says("damaged");
    }
}

#[test]
fn of_several_files_or_sheets_the_one_with_glucose_is_read_and_named() {
    let (doses, sensor) = ("time,Insulin (U)\n2025-03-01 08:00,4\n", "time,CGM (mg/dL)\n2025-03-01 08:00,120\n");
    let meter = "time,Glucose (mg/dL)\n2025-03-01 08:00,150\n";
    let archive = zip(&[("out/doses", doses), ("out/meter", meter), ("out/sensor", sensor)]);
    let workbook = xlsx(&[("doses", &rows(doses)), ("meter", &rows(meter)), ("sensor", &rows(sensor))], "");
    for file in [archive, workbook] {
        assert_eq!(glucose(&file, &[]).exits(0).says("of part 3 is read").json()["mean_mgdl"], 120.0);
        for part in ["meter", "2"] {
            assert_eq!(glucose(&file, &["--part", part]).exits(0).json()["mean_mgdl"], 150.0);
        }
        glucose(&file, &["--part", "4"]).exits(2).says("the file has 3 parts");
    }
}

#[test]
fn an_export_that_is_split_by_date_is_joined() {
    let day = |day| format!("time,CGM (mg/dL)\n2025-03-0{day} 08:00,1{day}0\n");
    let summary = glucose(zip(&[("cgm_2.csv", day(2)), ("cgm_1.csv", day(1))]), &[]).exits(0).says("1 and 2").json();
    assert_eq!((&summary["readings"], &summary["first"]["mgdl"]), (&2.into(), &110.0.into()));
}

#[test]
fn a_capture_is_one_part_of_an_archive() {
    let folder = Folder::new()
        .with("s.yaml", "mqrig: 1\nmonitors: {quiet: {never: {sent: a/alarm}}}")
        .with("c.zip", zip(&[("day.txt", "a/b 1\n"), ("night.txt", "a/alarm 1\n")]));
    folder.mqrig(&["check", "s.yaml", "c.zip"]).exits(2).says("--part");
    folder.mqrig(&["check", "s.yaml", "c.zip", "--part", "night.txt"]).exits(1);
}
