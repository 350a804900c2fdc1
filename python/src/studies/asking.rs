//! The analyst's side of a study.

use std::sync::Mutex;
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use study::{Analyst, Parties, Question, Rehearsal, Report};

use super::setup::{Plan, Rows, Study, from_dict};
use super::watch::Watcher;
use crate::bridge::released;
use crate::error::{Result, invalid};
use crate::network::Server;
use crate::passphrases::Party;

/// A study's sites, or a rehearsal of them.
#[pyclass(frozen, module = "tacit._native")]
pub struct Asked {
    study: study::Study,
    parties: Mutex<Parties>,
}

impl Asked {
    fn of(parties: Parties) -> Self {
        Self { study: parties.study().clone(), parties: parties.into() }
    }

    /// It does not wait for another thread's request, since Ctrl-C could not end that wait.
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        listener: Py<PyAny>,
        work: impl FnOnce(&mut Parties, &Watcher) -> study::Result<T> + Send,
    ) -> Result<T> {
        let busy = || PyRuntimeError::new_err("a study answers one question at a time; wait for the last");
        let watcher = Watcher::new(listener);
        let outcome =
            released(py, || Ok(work(&mut *self.parties.try_lock().map_err(|_| busy())?, &watcher)))?;
        watcher.end(outcome)
    }

    fn answer(&self, question: &Question, report: Report) -> Answer {
        Answer { question: question.clone(), report, plan: self.study.plan().clone() }
    }
}

/// An answer, or why the pooled rows allow none.
#[derive(IntoPyObject)]
pub enum Section {
    Answer(Py<Answer>),
    Reason(String),
}

#[pymethods]
impl Asked {
    #[new]
    fn new(py: Python<'_>, study: &Study, identity: Party, server: &Server, seconds: f64) -> Result<Self> {
        let timeout = Duration::try_from_secs_f64(seconds).ok().filter(|_| seconds >= 1.0);
        let timeout =
            timeout.ok_or_else(|| invalid(format!("timeout is {seconds}; give 1 second or more")))?;
        released(py, || {
            let analyst = Analyst::new(study.0.clone(), identity.open()?, server.0.clone())?;
            Ok(Self::of(Parties::Sites(analyst.with_timeout(timeout).into())))
        })
    }

    #[staticmethod]
    fn rehearsal(py: Python<'_>, plan: &Plan, exports: Vec<Py<Rows>>) -> Result<Self> {
        released(py, || {
            let exports = exports.iter().map(|rows| rows.get().0.clone()).collect();
            Ok(Self::of(Parties::Rehearsal(Rehearsal::new(plan.0.clone(), exports)?.into())))
        })
    }

    fn study(&self) -> Study {
        Study(self.study.clone())
    }

    fn ask(&self, py: Python<'_>, question: &str, listener: Py<PyAny>) -> Result<Answer> {
        let question = from_dict("the question", question)?;
        Ok(self.answer(
            &question,
            self.with(py, listener, |parties, watcher| {
                parties.ask(&question, &mut |event| watcher.hear(event))
            })?,
        ))
    }

    /// The page of the analyses that the plan lists, and the outcome of each.
    fn report(&self, py: Python<'_>, listener: Py<PyAny>) -> Result<(String, Vec<Section>)> {
        let questions = self.study.plan().report();
        if questions.is_empty() {
            return Err(invalid("the plan lists no analysis; add some under \"report\""));
        }
        let outcomes: Vec<_> = self.with(py, listener, |parties, watcher| {
            let outcome = |question: &Question| match parties.ask(question, &mut |event| watcher.hear(event))
            {
                outcome @ (Ok(_) | Err(study::Error::Unanswerable(_))) => Ok((question.clone(), outcome)),
                Err(error) => Err(error),
            };
            questions.iter().map(outcome).collect()
        })?;
        let html = study::html_report(&self.study, &outcomes);
        let section = |(question, outcome): (Question, study::Result<Report>)| match outcome {
            Ok(report) => Py::new(py, self.answer(&question, report)).map(Section::Answer),
            Err(reason) => Ok(Section::Reason(format!("no answer to {question}: {reason}"))),
        };
        Ok((html, outcomes.into_iter().map(section).collect::<PyResult<_>>()?))
    }

    /// The sites that do not answer a call within the timeout.
    fn absent(&self, py: Python<'_>, listener: Py<PyAny>) -> Result<Vec<String>> {
        self.with(py, listener, |parties, watcher| match parties {
            Parties::Sites(analyst) => analyst.absent(&mut |event| watcher.hear(event)),
            Parties::Rehearsal(_) => Ok(Vec::new()),
        })
    }
}

#[pyclass(frozen, module = "tacit._native")]
pub struct Answer {
    question: Question,
    report: Report,
    plan: study::Plan,
}

#[pymethods]
impl Answer {
    /// The question in words, and the JSON of the command's report and of the printed table.
    fn parts(&self) -> Result<(String, String)> {
        let json = serde_json::to_string(&(&self.report, self.report.answer.layout()))?;
        Ok((self.question.to_string(), json))
    }

    fn csv(&self) -> String {
        self.report.answer.csv()
    }

    fn plot(&self) -> Option<String> {
        self.report.answer.plot()
    }

    fn model(&self) -> Result<String> {
        match &self.report.answer {
            study::Answer::Regression(fit) => Ok(fit.model_json(&self.plan)?),
            _ => Err(invalid("only a logistic regression gives a model")),
        }
    }
}
