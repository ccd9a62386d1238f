import fc from "fast-check";
import { expect, test } from "vitest";
import "../model/samples";
import { editorLink } from "./editor";

test("each editor gets the file and the line", () => {
  expect(editorLink("", "/app/my tools.py", 7)).toBe("vscode://file/app/my%20tools.py:7");
  expect(editorLink("Cursor", "C:\\app\\a.py", null)).toBe("cursor://file/C:/app/a.py:1");
  expect(editorLink("PyCharm", "/a&line=1.py", 7)).toBe(
    "pycharm://open?file=%2Fa%26line%3D1.py&line=7",
  );
});

test.each([
  "<stdin>",
  "a.py",
  "javascript:alert(1)",
  "\\\\host\\share\\a.py",
  "//host/a.py",
  "/a/..//host/a.py",
])("%s gets no link", (file) => expect(editorLink("", file, 1)).toBeNull());

test("a path stays a path", () => {
  const name = fc.string({ unit: fc.constantFrom("a", "?", "#", "%", ":", " ", "é", "\n", "&") });
  fc.assert(
    fc.property(name, (each) => {
      const { host, pathname, search, hash } = new URL(editorLink("", `/app/${each}.py`, 3) ?? "");
      expect([host, decodeURIComponent(pathname), search, hash]).toEqual([
        "file",
        `/app/${each}.py:3`,
        "",
        "",
      ]);
    }),
  );
});
