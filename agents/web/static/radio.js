// The radio of the listener's page. It makes no sound, but its events are real, and the model learns from them.

import { call, listenerPath } from "./page.js";

export const randomId = () => [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");

// All of `state` is kept for the tab, so that a reload neither ends the radio nor loses an action under way.
//   station  { name, query, queue }; `queue` is what is left of a mix, as entries of the catalogue
//   playing  { entry, at, recommendation, chosen }
//   list     the session that followed the last action; a new model must not change its picks under the hand
//   pending  the action that the worker has not confirmed yet: { name, events, station, playing, advance, failure }
export class Radio {
  #listener;
  #onChange;
  #busy = false;
  trouble = "";

  constructor(listener, onChange) {
    [this.#listener, this.#onChange] = [listener, onChange];
    this.state = JSON.parse(sessionStorage.getItem(`radio ${listener}`)) ?? {};
  }

  // The next tracks, as picks with their `entry`. The one that is playing is not among them.
  get upcoming() {
    const { station, list, playing } = this.state;
    const ofMix = (station?.queue ?? []).map((entry) => ({ track: entry.track, reason: "mix", entry }));
    const picks = (list?.picks ?? []).map((pick) =>
      ({ ...pick, entry: list.tracks[pick.track], recommendation: list.recommendation }));
    const others = (ofMix.length ? ofMix : picks).filter((pick) => pick.track !== playing?.entry.track);
    return others.slice(0, Math.max(picks.length, 10));
  }

  // Each action says whether it was taken: none is while another waits.

  // With a `chosen` track, that plays first.
  start(station, chosen) {
    const playing = chosen && { entry: chosen, at: Date.now(), chosen: true };
    const events = [...this.#ending("stop"), ...(playing ? [this.#event("start", playing)] : [])];
    return this.#act({ name: "Starting the radio", events, station, playing, advance: !playing });
  }

  // What was shown as next follows. After a skip the list is made anew first.
  play() {
    const [next] = this.upcoming;
    return this.#begin(this.#named("Playing"), this.#ending("play"), next);
  }

  skip() {
    return this.#act({ name: this.#named("Skipping"), events: this.#ending("skip"), playing: null, advance: true });
  }

  stop() {
    return this.#act({ name: "Stopping", events: this.#ending("stop"), station: null, playing: null });
  }

  // `type` is "like", "dislike" or "unrate". A dislike of the track that is playing skips it too.
  rate(type, entry) {
    const name = `${{ like: "Liking", dislike: "Disliking", unrate: "Taking back" }[type]} “${titleOf(entry)}”`;
    const events = [this.#event(type, { entry, at: Date.now() })];
    if (type !== "dislike" || entry.track !== this.state.playing?.entry.track) return this.#act({ name, events });
    return this.#act({ name, events: [...events, ...this.#ending("skip")], playing: null, advance: true });
  }

  // Sends the pending action's events, and asks what follows them. Their ids make it safe to send them again.
  async settle() {
    if (!this.state.pending || this.#busy) return;
    const { name, events, station, playing, advance, failure } = this.state.pending;
    const path = `${listenerPath(this.#listener)}/session${events.length ? `?after=${events.at(-1).id}` : ""}`;
    let unsent = null;
    this.#busy = true;
    try {
      if (events.length) await call("events", events).catch((error) => (unsent = error));
      if (unsent && !failure) throw unsent; // the next attempt asks even so: only the reply may have been lost
      this.state = { station, playing, list: await call(path, station ? station.query : undefined) };
      if (failure) this.trouble = `${name} failed at first (${failure}), but has now gone through.`;
    } catch (error) {
      const cause = unsent ?? error;
      this.state.pending = [400, 403].includes(cause.status) ? null : { ...this.state.pending, failure: cause.message };
      this.trouble = `${name} failed: ${cause.message}.${this.state.pending ? " Trying again." : ""}`;
      return this.#changed();
    } finally {
      this.#busy = false;
    }
    const [next] = advance ? this.upcoming : [];
    if (next) this.#begin("Starting the next track", [], next, this.trouble);
    else this.#changed(this.state.list);
  }

  #begin(name, before, pick, trouble) {
    const { station } = this.state;
    const playing = pick && { entry: pick.entry, at: Date.now(), recommendation: pick.recommendation };
    const events = [...before, ...(playing ? [this.#event("start", playing)] : [])];
    return this.#act({ name, events, station: { ...station, queue: station.queue?.slice(1) }, playing }, trouble);
  }

  #act(action, trouble = "") {
    const { pending, station, playing } = this.state;
    if (pending) return false;
    [this.state.pending, this.trouble] = [{ station, playing, ...action }, trouble];
    this.#changed();
    this.settle();
    return true;
  }

  #changed(session) {
    sessionStorage.setItem(`radio ${this.#listener}`, JSON.stringify(this.state));
    this.#onChange(session);
  }

  #named(verb) {
    return `${verb} “${titleOf(this.state.playing.entry)}”`;
  }

  #ending(type) {
    const { playing } = this.state;
    if (!playing) return [];
    const length = playing.entry.duration_ms;
    const played = type === "play" ? length : Math.max(Math.min(Date.now() - playing.at, length ?? 2 ** 31 - 1), 0);
    return [{ ...this.#event(type, playing), played_ms: played, duration_ms: length }];
  }

  #event(type, { entry, at, recommendation, chosen }) {
    const [id, listener] = [`page-${randomId()}`, this.#listener];
    return { id, listener, track: entry.track, type, at: new Date(at).toISOString(), recommendation, chosen };
  }
}

export const titleOf = (entry) => entry.title ?? entry.track;
