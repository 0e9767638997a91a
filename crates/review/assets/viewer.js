// One event: its spectrogram, and its sound under a cursor.

const MARGIN = { left: 52, right: 14, top: 12, bottom: 42 };
const HEAT = [[4, 3, 18], [52, 16, 104], [132, 38, 128], [214, 69, 108], [252, 146, 92], [252, 250, 190]];
const SHADES = Array.from({ length: 256 }, (_, shade) => {
  // The curve keeps the background dark, so that calls stand out from it.
  const place = (shade / 256) ** 1.5 * (HEAT.length - 1);
  const [from, to] = HEAT.slice(Math.floor(place));
  return [...from.map((part, index) => part + (to[index] - part) * (place % 1)), 255];
});

function paint({ rows, shades }) {
  const bytes = atob(shades);
  const image = new ImageData(bytes.length / rows, rows);
  for (let at = 0; at < bytes.length; at += 1) {
    const pixel = (rows - 1 - (at % rows)) * image.width + Math.floor(at / rows);
    image.data.set(SHADES[bytes.charCodeAt(at)], 4 * pixel);
  }
  const picture = html("canvas", { width: image.width, height: rows });
  picture.getContext("2d").putImageData(image, 0, 0);
  return picture;
}

function describeEvent({ recording, onset, offset, confidence }) {
  return [
    confidence === null ? null : `confidence ${confidence.toFixed(3)}`,
    `${+(offset - onset).toPrecision(3)} s long`,
    `${positionText(onset)} in ${recording.name}`,
    isNaN(recording.start) ? null : `${clockText(recording.start + onset)} ${recording.zone.replace("Z", "UTC")}`,
  ];
}

function describeClip({ span, capped, speed, gain }, event, pace) {
  const [heard, decibels] = [speed * pace, Math.round(20 * Math.log10(gain))];
  return [
    capped ? `Only the first ${+(span[1] - event.onset).toPrecision(3)} s of this event are shown and played.` : null,
    heard < 1 ? `Slowed ${+(1 / heard).toPrecision(3)} times.` : null,
    heard > 1 ? `Sped up ${+heard.toPrecision(3)} times.` : null,
    decibels > 0 ? `Raised by ${decibels} dB.` : null,
  ];
}

const PACES = { "¼": 0.25, "½": 0.5, 1: 1, 2: 2, 4: 4 };

class Viewer {
  #event;
  #clip;
  #cursor = svg("line", { class: "cursor" });
  #x;
  #frame;
  #heading = html("h2");
  #facts = html("p", { class: "facts" });
  #stage = html("div", { class: "stage" });
  #notes = html("p", { class: "notes" });
  #audio = html("audio");
  #pace = picker("pace", ["¼", "½", "1", "2", "4"], 2);
  #autoplay = html("input", { id: "autoplay", type: "checkbox", checked: "" });

  constructor() {
    const settings = [labelled("Speed ×", this.#pace), labelled("Play on arrival", this.#autoplay)];
    const footer = html("div", { class: "sound" }, this.#notes, settings);
    this.node = html("div", { class: "viewer" }, this.#heading, this.#facts, this.#stage, footer, this.#audio);
    this.#audio.preservesPitch = false;
    this.#audio.addEventListener("play", () => this.#follow());
    this.#pace.addEventListener("change", () => this.#setPace());
    new ResizeObserver(() => this.#clip && this.#draw()).observe(this.#stage);
  }

  async show(event, mayPlay) {
    [this.#event, this.#clip] = [event, undefined];
    this.#audio.pause();
    this.drawHeading();
    this.#facts.textContent = event ? describeEvent(event).filter(Boolean).join(" · ") : "";
    this.#notes.textContent = "";
    // The last event's picture must not be judged under this one's name.
    this.#stage.replaceChildren(event ? "" : "No event with a clip passes the filters.");
    if (!event) return;
    const clip = await loadClip(event);
    if (event !== this.#event) return;
    if (!clip) return this.#stage.replaceChildren("This clip cannot be loaded. Keep the folder “clips” beside the page, and reload it.");
    this.#clip = clip;
    this.#audio.src = `data:audio/wav;base64,${clip.wav}`;
    this.#setPace();
    this.#draw();
    if (mayPlay && this.#autoplay.checked) this.#play();
  }

  drawHeading() {
    const event = this.#event;
    const parts = event ? [html("span", {}, event.detected), html("span", { class: `badge ${verdict(event)}` }, verdictText(event))] : [];
    this.#heading.replaceChildren(...parts);
  }

  toggle() {
    if (this.#audio.paused) this.#play();
    else this.#audio.pause();
  }

  #play() {
    // It is also refused when the user moves on before it starts, which is no error.
    if (this.#clip) this.#audio.play().catch(() => this.#audio.error && this.#notes.replaceChildren("This browser cannot play the clip."));
  }

  #setPace() {
    const pace = PACES[this.#pace.value];
    this.#audio.playbackRate = pace;
    if (this.#clip) this.#notes.textContent = describeClip(this.#clip, this.#event, pace).filter(Boolean).join(" ");
  }

  #follow() {
    cancelAnimationFrame(this.#frame);
    if (!this.#clip) return;
    const at = this.#x(this.#clip.span[0] + this.#audio.currentTime * this.#clip.speed);
    fill(this.#cursor, { x1: at, x2: at, visibility: this.#audio.ended ? "hidden" : "visible" }, []);
    if (!this.#audio.paused) this.#frame = requestAnimationFrame(() => this.#follow());
  }

  #draw() {
    const [{ span, band, speed }, { onset, offset }] = [this.#clip, this.#event];
    const { clientWidth: width, clientHeight: height } = this.#stage;
    const [unit, hertz] = band[1] >= 2000 ? ["kHz", 1000] : ["Hz", 1];
    const x = (this.#x = scale(...span, MARGIN.left, width - MARGIN.right));
    const y = scale(band[0] / hertz, band[1] / hertz, height - MARGIN.bottom, MARGIN.top);
    const picture = paint(this.#clip);
    picture.style = `left: ${x.from}px; top: ${y.to}px; width: ${x.to - x.from}px; height: ${y.from - y.to}px`;
    const edges = [onset, offset].filter((time) => time <= span[1]);
    const figure = fill(canvas(width, height, "Spectrogram"), {}, [
      xAxis(x, y.from, y.from + 4, "Seconds into the recording", ticks(x, width / 90)),
      yAxis(y, x.from - 4, x.from, unit, ticks(y, height / 45)),
      svg("rect", { class: "extent", x: x(onset), width: Math.max(x(Math.min(offset, span[1])) - x(onset), 2), y: 2, height: y.to - 4 }),
      edges.map((time) => svg("line", { class: "edge", x1: x(time), x2: x(time), y1: 2, y2: y.from })),
      fill(this.#cursor, { y1: y.to, y2: y.from }, []),
    ]);
    figure.addEventListener("click", ({ clientX }) => {
      const time = scale(x.from, x.to, ...span)(clientX - figure.getBoundingClientRect().left);
      this.#audio.currentTime = Math.max(time - span[0], 0) / speed;
      this.#play();
    });
    this.#stage.replaceChildren(picture, figure);
    this.#follow();
  }
}
