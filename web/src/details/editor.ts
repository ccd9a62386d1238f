/** Links that open a line in an editor. A recorded path chooses the file and nothing else. */

const byPath = (scheme: string) => (file: string, line: number) =>
  `${scheme}://file${file
    .replace(/^(?!\/)/, "/")
    .split("/")
    .map(encodeURIComponent)
    .join("/")
    .replace(/^(\/\w)%3A/, "$1:")}:${line}`;

export const EDITORS = new Map([
  ["VS Code", byPath("vscode")],
  ["Cursor", byPath("cursor")],
  ["Zed", byPath("zed")],
  ["PyCharm", (file, line) => `pycharm://open?file=${encodeURIComponent(file)}&line=${line}`],
]);

/** Null for what is no file on this machine: `<stdin>`, a relative path, or a network share. */
export function editorLink(editor: string, file: string, line: number | null): string | null {
  const path = file.toWellFormed().replaceAll("\\", "/");
  if (!/^(\/(?!\/)|[a-z]:\/)/i.test(path) || /\/\.\.?\//.test(path)) return null;
  return (EDITORS.get(editor) ?? byPath("vscode"))(path, line ?? 1);
}
