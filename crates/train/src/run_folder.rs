//! The files of a run: its recipe, log, best model and checkpoint.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use burn::tensor::Device;
use sedge_labels::AtomicFile;
use sedge_model::{Description, FileError, MODEL_FILE, Model, NamedTensors, TensorFile};
use sedge_recipes::Recipe;
use serde::{Deserialize, Serialize};

use crate::{Error, Job, Kind, Learner, Validation, store::SPILL_FOLDER};

const CHECKPOINT_FILE: &str = "checkpoint.safetensors";
const LOG_FILE: &str = "log.tsv";
const RECIPE_FILE: &str = "recipe.toml";

/// Where a run stands, beside its weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub seed: u64,
    pub data_fingerprint: u64,
    pub steps: usize,
    pub has_teacher: bool,
    /// The steps after which the rate fell to a tenth.
    pub rate_cuts: Vec<usize>,
    /// Whether the run ended before its last step, for want of a better model.
    pub has_stopped: bool,
    /// The step of the saved model, and its figures if there are clips to validate on.
    pub best: Option<(usize, Option<Validation>)>,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    /// As TOML, because JSON has no infinity.
    recipe: String,
    model: Description,
    state: State,
    steps_done: usize,
    log_bytes: u64,
}

/// One line of the log.
pub struct LogRow {
    pub step: usize,
    pub loss: f32,
    /// By [`Kind`], unweighted.
    pub terms: [Option<f32>; Kind::ALL.len()],
    /// The batch's sequences that did not fit their clips.
    pub infeasible: usize,
    pub validation: Option<Validation>,
}

/// The recipe file of the run in a folder, if there is a run to resume.
pub fn saved_recipe(folder: &Path) -> Option<PathBuf> {
    let has_run = folder.join(CHECKPOINT_FILE).is_file();
    Some(folder.join(RECIPE_FILE)).filter(|recipe| has_run && recipe.is_file())
}

/// A run folder that this process has locked.
pub struct RunFolder {
    path: PathBuf,
    log: File,
    saved: Option<TensorFile<Checkpoint>>,
}

impl RunFolder {
    /// Opens the job's folder, and refuses one whose results the job would overwrite.
    pub fn open(job: &Job) -> Result<Self, Error> {
        let path = job.out.clone();
        let failed = |cause: io::Error| Error::file(&job.out, cause);
        fs::create_dir_all(&path).map_err(failed)?;
        let log = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(path.join(LOG_FILE))
            .map_err(failed)?;
        // Some network file systems have no locks, and a run must work there too.
        if let Err(TryLockError::WouldBlock) = log.try_lock() {
            return Err(Error::file(&path, "another run is training in it"));
        }
        AtomicFile::remove_drafts(&path, 1);
        AtomicFile::remove_drafts(&path.join(SPILL_FOLDER), 1);
        let checkpoint = path.join(CHECKPOINT_FILE);
        let saved = checkpoint
            .exists()
            .then(|| TensorFile::<Checkpoint>::read(&checkpoint))
            .transpose()?;
        let has_model = path.join(MODEL_FILE).exists();
        let recipe = path.join(RECIPE_FILE);
        let written_by_a_run = |text: String| {
            saved
                .as_ref()
                .is_some_and(|file| file.description.recipe == text)
        };
        let has_foreign_recipe = recipe.exists()
            && !holds(&recipe, &job.recipe)
            && !fs::read_to_string(&recipe).is_ok_and(written_by_a_run);
        let has_foreign_log = fs::read(path.join(LOG_FILE)).is_ok_and(|text| {
            saved.is_none() && !text.is_empty() && !text.starts_with(b"step\tloss\t")
        });
        let saved = saved.filter(|file| has_model || file.description.steps_done > 0);
        match &saved {
            Some(_) if !job.resume => {
                return Err(Error::file(
                    &path,
                    "it holds a run; add --resume to continue that, or choose another folder",
                ));
            }
            Some(file) if file.description.state.seed != job.seed => {
                let seed = file.description.state.seed;
                return Err(Error::file(
                    &path,
                    format!("cannot resume: its run has the seed {seed}"),
                ));
            }
            Some(file)
                if Recipe::from_toml(&file.description.recipe).ok().as_ref()
                    != Some(&job.recipe) =>
            {
                return Err(Error::file(
                    &path,
                    format!(
                        "cannot resume: its run has another recipe, which is in its {RECIPE_FILE}"
                    ),
                ));
            }
            None if has_model => {
                return Err(Error::file(
                    &path,
                    "it holds a model and no checkpoint; choose another folder",
                ));
            }
            None if has_foreign_recipe || has_foreign_log => {
                return Err(Error::file(
                    &path,
                    format!(
                        "a run would overwrite its {RECIPE_FILE} or {LOG_FILE}; choose another folder"
                    ),
                ));
            }
            _ => {}
        }
        Ok(Self { path, log, saved })
    }

    /// Takes up the saved run if there is one, and drops what was logged after its checkpoint.
    pub fn resume(
        &mut self,
        job: &Job,
        data_fingerprint: u64,
        device: &Device,
    ) -> Result<Option<(Learner, State)>, Error> {
        let Some(TensorFile {
            description: checkpoint,
            tensors,
        }) = self.saved.take()
        else {
            return Ok(None);
        };
        if checkpoint.state.data_fingerprint != data_fingerprint {
            return Err(Error::file(
                &self.path,
                "cannot resume: its run has other recordings or labels",
            ));
        }
        let damaged = |cause| FileError::damaged(&self.path.join(CHECKPOINT_FILE), cause);
        let file = TensorFile {
            description: checkpoint.model,
            tensors: tensors.clone(),
        };
        let mut learner = Learner::new(
            Model::from_file(file, device).map_err(damaged)?,
            &job.recipe,
            job.seed,
            checkpoint.state.has_teacher,
        );
        learner
            .restore(&tensors, checkpoint.steps_done)
            .map_err(damaged)?;
        self.on_log(|log| cut_log(log, checkpoint.log_bytes))?;
        Ok(Some((learner, checkpoint.state)))
    }

    /// Writes the recipe, an empty log and a first checkpoint.
    pub fn begin(
        &mut self,
        recipe: &Recipe,
        learner: &Learner,
        state: &State,
    ) -> Result<(), Error> {
        // The user may have passed this very file, and its comments are theirs.
        let recipe_path = self.path.join(RECIPE_FILE);
        if !holds(&recipe_path, recipe) {
            AtomicFile::write_with(recipe_path, |file| {
                file.write_all(recipe.to_toml().as_bytes())
            })?;
        }
        self.on_log(|log| cut_log(log, 0))?;
        self.save_checkpoint(recipe, learner, state)
    }

    pub fn log(&mut self, row: &LogRow) -> Result<(), Error> {
        let figures = row.validation.map_or([None; 4], |of| {
            [Some(of.loss), of.event_f, of.intersection_f, of.tagging_f]
        });
        let cell = |value: Option<f32>| value.map_or_else(String::new, |value| value.to_string());
        let terms = row.terms.map(cell).join("\t");
        let figures = figures
            .map(|value| cell(value.map(|value| value as f32)))
            .join("\t");
        let line = format!(
            "{}\t{}\t{terms}\t{}\t{figures}\n",
            row.step, row.loss, row.infeasible
        );
        self.on_log(|log| log.write_all(line.as_bytes()))
    }

    pub fn save_model(&self, learner: &Learner) -> Result<(), Error> {
        let file = learner.kept().to_file();
        check_finite(&file.tensors, learner)?;
        Ok(file.write(&self.model_path())?)
    }

    pub fn save_checkpoint(
        &mut self,
        recipe: &Recipe,
        learner: &Learner,
        state: &State,
    ) -> Result<(), Error> {
        let TensorFile {
            description: model,
            mut tensors,
        } = learner.model.to_file();
        tensors.extend(learner.state_tensors());
        check_finite(&tensors, learner)?;
        let description = Checkpoint {
            recipe: recipe.to_toml(),
            model,
            state: state.clone(),
            steps_done: learner.steps_done(),
            log_bytes: self.on_log(|log| Ok(log.metadata()?.len()))?,
        };
        Ok(TensorFile {
            description,
            tensors,
        }
        .write(&self.path.join(CHECKPOINT_FILE))?)
    }

    pub fn model_path(&self) -> PathBuf {
        self.path.join(MODEL_FILE)
    }

    fn on_log<T>(&mut self, action: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T, Error> {
        let path: &Path = &self.path.join(LOG_FILE);
        action(&mut self.log).map_err(|cause| Error::file(path, cause))
    }
}

fn holds(file: &Path, recipe: &Recipe) -> bool {
    Recipe::load(&file.to_string_lossy(), &[] as &[&str]).is_ok_and(|found| found == *recipe)
}

/// Keeps up to `bytes` of the log, and starts an empty one with its header.
fn cut_log(log: &mut File, bytes: u64) -> io::Result<()> {
    log.set_len(bytes.min(log.metadata()?.len()))?;
    if io::Seek::seek(log, io::SeekFrom::End(0))? == 0 {
        let terms = Kind::ALL.map(|(_, name)| name).join("\t");
        writeln!(
            log,
            "step\tloss\t{terms}\tinfeasible\tvalidation_loss\tevent_f\tintersection_f\ttagging_f"
        )?;
    }
    Ok(())
}

/// A diverged network must never replace a good file.
fn check_finite(tensors: &NamedTensors, learner: &Learner) -> Result<(), Error> {
    let is_finite = tensors
        .values()
        .flat_map(|tensor| &tensor.values)
        .all(|value| value.is_finite());
    is_finite
        .then_some(())
        .ok_or(Error::Diverged(learner.steps_done()))
}
