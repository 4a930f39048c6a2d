// Says which uploads have given a project only a part of their file.

import { call, get, route } from "../api.js";
import { el } from "../dom.js";
import { clock, count, plural } from "../format.js";
import { upload } from "../forms/upload.js";
import { region } from "../live.js";
import { button, text } from "../parts.js";
import { may } from "../session.js";

const POLL_MS = 2000; // an upload's stop brings no event

export function unfinishedUploads(project) {
  function notice({ upload: id, name, accepted, total, stopped, time }) {
    const file = text(name || "a file");
    const taken = total ? `${count(accepted)} of ${plural(total, "record")}` : plural(accepted, "record");
    const words = stopped
      ? [el("strong", { class: "warning" }, "An upload stopped part way. "), `At ${clock(time)}, `, file,
        ` had given ${taken}, so the results leave out the rest. Upload it again to finish; repeats count once.`]
      : [file, ` is being uploaded, and has given ${taken}.`];
    return el("section", { class: "card row", "data-key": id }, el("p", { class: "grow" }, words),
      stopped && el("div", { class: "row" },
        may("write", project) && button("Upload again", () => upload(project)),
        may("admin", project) && button("Dismiss", () => call("DELETE", route([project, "uploads", id])))));
  }
  return region(() => get([project, "uploads"]), ({ uploads }) => uploads.map(notice), {
    node: el("div", { class: "contents" }, " "),
    poll: ({ uploads }) => (uploads.some((it) => !it.stopped) ? POLL_MS : Infinity),
  });
}
