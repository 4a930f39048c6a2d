import { address, go } from "../address.js";
import { nameFor } from "./choosing.js";
import { ask, field, input } from "./dialog.js";
import { Transfer, showReceipt } from "./transfer.js";
import { inPlainWords } from "./wording.js";

export function restore() {
  const [transfer, name] = [new Transfer(), input("name", { required: true })];
  const onchange = ({ target: { files: [file] } }) => void (file && (name.value = nameFor(file)));
  const signal = ask("Restore a backup", "Restore", [
    field("Backup", input("file", { type: "file", required: true, onchange }), "A project's Export makes one."),
    field("Name", name, "There must be no project of that name."),
    transfer.node,
  ], async (form) => {
    const receipt = await transfer.send(form.name.trim(), "restore", [], form.file, signal, { name: form.file.name })
      .catch((error) => Promise.reject(new Error(inPlainWords(error.message))));
    if (receipt) await go(address(form.name.trim())).then(() => showReceipt(receipt));
  });
}
