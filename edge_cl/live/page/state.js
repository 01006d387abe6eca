// What the parts of the page share. They change it with `update`, and draw it in `render`.

export const state = {
  view: "live",
  online: null, // Null until the first reply or failure.
  live: null, // The last reply of `GET /live`.
  models: [], // Its models, with `classes` as a Map, since a label may be any text.
  selected: null, // A model's name.
  source: "camera", // That of `run`, or "browser", or "photo".
  size: null, // Of the source in pixels, once it has a picture.
  answers: new Map(), // By model, for the sources that this page sends itself.
  isAdding: false, // Whether photos that the user has just chosen are on their way.
  teaching: null, // The label whose button is held.
};

const renderers = [];
let drawing = null;

/** Updates in a row are drawn once. Await it to see them drawn. */
export function update(changes = {}) {
  Object.assign(state, changes);
  return (drawing ??= Promise.resolve().then(() => {
    drawing = null;
    if (state.live) renderers.forEach((draw) => draw(selectedModel()));
  }));
}

/** Call `draw(model)` after every update. That is many times a second, so it must be cheap. */
export function render(draw) {
  renderers.push(draw);
}

/** Call `react(model)` whenever the values that `pick(model)` gives have changed. */
export function watch(pick, react) {
  let last;
  render((model) => {
    const now = JSON.stringify(pick(model));
    if (now === last) return;
    last = now;
    react(model);
  });
}

export const selectedModel = () =>
  state.models.find((model) => model.name === state.selected) ?? state.models[0];

export const imagesOf = (model) => [...model.classes.values()].reduce((sum, n) => sum + n, 0);
