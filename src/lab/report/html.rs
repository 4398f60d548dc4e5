//! Reports as one HTML page that loads nothing and runs no script.

use serde_json::Value;

use super::{Chart, ChartKind, Facts, Report, Table, aligned, heading, plain, rounded};

/// The most bars in a chart.
const BARS: usize = 15;

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn each<T>(items: impl IntoIterator<Item = T>, html: impl FnMut(T) -> String) -> String {
    items.into_iter().map(html).collect()
}

impl Report {
    /// A self-contained page with charts.
    pub fn to_html(&self) -> String {
        let title = format!("isoplan rules {}", self.command);
        let tables = each(self.tables.iter().filter(|table| !table.rows.is_empty()), Table::html);
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width\">\n<title>{title}</title>\n\
             <style>\n{}</style>\n<h1>{title}</h1>\n{}{tables}<h2>Configuration</h2>\n{}</html>\n",
            include_str!("style.css"),
            facts(&self.summary),
            facts(&self.configuration),
        )
    }
}

fn facts(facts: &Facts) -> String {
    let given = facts.iter().filter(|(_, value)| !plain(value).is_empty());
    let facts = each(given, |(key, value)| {
        format!("<div><dt>{}</dt><dd>{}</dd></div>\n", escape(&heading(key)), escape(&plain(value)))
    });
    format!("<dl>\n{facts}</dl>\n")
}

/// A row's label and its value in each series.
type Point = (String, Vec<f64>);

impl Table {
    fn html(&self) -> String {
        let classes: Vec<&str> = (0..self.columns.len())
            .map(|at| if self.is_numeric(at) { " class=\"number\"" } else { "" })
            .collect();
        let head = each(self.columns.iter().zip(&classes), |(column, class)| {
            format!("<th{class}>{}</th>", heading(column))
        });
        let cell = |(value, class): (&Value, &&str)| match escape(&aligned(value)) {
            text if text.contains('\n') => format!("<td><pre>{text}</pre></td>"),
            text => format!("<td{class}>{text}</td>"),
        };
        let rows =
            each(&self.rows, |row| format!("<tr>{}</tr>\n", each(row.iter().zip(&classes), cell)));
        format!(
            "<h2>{}</h2>\n<div class=\"charts\">\n{}</div>\n\
             <div class=\"table\"><table>\n<tr>{head}</tr>\n{rows}</table></div>\n",
            heading(self.name),
            each(&self.charts, |chart| self.figure(chart)),
        )
    }

    fn figure(&self, chart: &Chart) -> String {
        let position = |name: &&str| self.columns.iter().position(|column| column == name);
        let columns: Vec<usize> = chart.series.iter().filter_map(position).collect();
        let point = |row: &Vec<Value>| {
            let values = columns.iter().map(|at| row[*at].as_f64().unwrap_or(0.0).max(0.0));
            (escape(&plain(&row[0])), values.collect())
        };
        let mut points: Vec<Point> = self.rows.iter().map(point).collect();
        if points.iter().all(|point| total(point) == 0.0) {
            return String::new();
        }
        let drawing = match chart.kind {
            ChartKind::Bars => bars(&mut points),
            ChartKind::Lines => lines(&points, self.columns[0]),
        };
        let legend =
            each(chart.series.iter().enumerate().filter(|_| columns.len() > 1), |(at, name)| {
                format!(" <span><i class=\"s{at}\"></i>{}</span>", heading(name))
            });
        format!("<figure><figcaption>{}{legend}</figcaption>\n{drawing}</figure>\n", chart.title)
    }
}

fn total(point: &Point) -> f64 {
    point.1.iter().sum()
}

fn bars(points: &mut [Point]) -> String {
    points.sort_by(|a, b| total(b).total_cmp(&total(a)));
    let longest = total(&points[0]);
    let rows = each(points.iter().filter(|point| total(point) > 0.0).take(BARS), |point| {
        let parts = each(point.1.iter().enumerate(), |(at, value)| {
            format!("<i class=\"s{at}\" style=\"width:{:.2}%\"></i>", 100.0 * value / longest)
        });
        format!(
            "<span>{}</span><div>{parts}</div><span>{}</span>\n",
            point.0,
            rounded(total(point))
        )
    });
    format!("<div class=\"bars\">\n{rows}</div>")
}

fn lines(points: &[Point], axis: &str) -> String {
    const TICKS: u32 = 4;
    let (left, right, top, bottom) = (60.0, 580.0, 10.0, 200.0);
    let highest = points.iter().flat_map(|point| &point.1).copied().fold(0.0, f64::max);
    // The distance between ticks is rounded up to one digit.
    let magnitude = 10f64.powf((highest / f64::from(TICKS)).log10().floor());
    let step = (highest / f64::from(TICKS) / magnitude).ceil() * magnitude;
    let x = |at: usize| left + (right - left) * at as f64 / (points.len() - 1).max(1) as f64;
    let y = |value: f64| bottom - (bottom - top) * value / (step * f64::from(TICKS));
    let grid = each((0..=TICKS).map(|tick| rounded(step * f64::from(tick))), |value| {
        let y = y(value);
        format!(
            "<line x1=\"{left}\" x2=\"{right}\" y1=\"{y:.1}\" y2=\"{y:.1}\"/>\
             <text x=\"50\" y=\"{y:.1}\" dy=\"4\" text-anchor=\"end\">{value}</text>\n"
        )
    });
    let labels =
        each(points.iter().enumerate().step_by(points.len().div_ceil(14)), |(at, point)| {
            format!(
                "<text x=\"{:.1}\" y=\"218\" text-anchor=\"middle\">{}</text>\n",
                x(at),
                point.0
            )
        });
    let series = each(0..points[0].1.len(), |series| {
        let places = || points.iter().enumerate().map(|(at, point)| (x(at), y(point.1[series])));
        let path = each(places(), |(x, y)| format!("{x:.1},{y:.1} "));
        let dots =
            each(places(), |(x, y)| format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3\"/>"));
        format!("<g class=\"s{series}\"><polyline points=\"{path}\"/>{dots}</g>\n")
    });
    format!(
        "<svg viewBox=\"0 0 600 240\" role=\"img\">\n{grid}{labels}{series}\
         <text x=\"320\" y=\"236\" text-anchor=\"middle\">{axis}</text></svg>"
    )
}
