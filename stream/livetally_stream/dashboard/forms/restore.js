import { address, go } from "../address.js";
import { ask, field, input } from "./dialog.js";
import { Transfer, showReceipt } from "./transfer.js";

// A project's name, as near to the file's as is allowed.
export const nameFor = (file) => file.name.replace(/\..*/s, "").replace(/[^\w-]+/g, "-").replace(/^[_-]+/, "").slice(0, 64);

export function restore() {
  const [transfer, name] = [new Transfer(), input("name", { required: true })];
  const onchange = ({ target: { files: [file] } }) => void (file && (name.value = nameFor(file)));
  const signal = ask("Restore a backup", "Restore", [
    field("Backup", input("file", { type: "file", required: true, onchange }), "From Export, or from: livetally backup"),
    field("Name", name, "There must be no project of that name."),
    transfer.node,
  ], async (form) => {
    const receipt = await transfer.send(form.name.trim(), "restore", {}, form.file, signal);
    if (receipt) await go(address(form.name.trim())).then(() => showReceipt(receipt));
  });
}
