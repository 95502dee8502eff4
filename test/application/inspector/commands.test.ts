import { execFileSync } from "node:child_process"
import { expect, it } from "vitest"
import { Commands } from "../../../src/application/inspector/commands.ts"

/** The arguments that a shell makes of a line. */
const argumentsOf = ([{ command }]) =>
  execFileSync("bash", ["-c", `a2a-ledger() { printf '%s\\0' "$@"; }; ${command}`], { encoding: "utf8" })
    .split("\0")
    .slice(0, -1)

it.each(['it\'s "$(echo a)" `echo b`; *', "two\nlines\r\u001B[2J", "a\u202Eb \\ é 😀", "~", "", "!!"])(
  "gives a shell %j as one word, on one line",
  (tenant) => {
    const actions = new Commands({ store: "sqlite:my file.db", tablePrefix: "x_" }).lift({ tenant })
    expect(actions[0].command).not.toMatch(/\p{C}/u)
    expect(argumentsOf(actions)).toEqual([
      "halt",
      "--lift",
      "--tenant",
      tenant,
      "--store",
      "sqlite:my file.db",
      "--table-prefix",
      "x_"
    ])
  }
)

it.each([
  ["postgres://ada:s3cret@db:5432/shop?sslmode=require", "postgres://ada@db:5432/shop?sslmode=require"],
  ["postgres://ada@home:s3:cr@et@db/shop", "postgres://ada@home@db/shop"],
  ["postgres://ada:s3cret@/shop?host=/run&Pass%77ord=s3cret", "postgres://ada@/shop?host=/run"],
  ["postgres://db:5432?password=s3@cret", "postgres://db:5432"],
  ["postgres://db/shop?ssl_password=s3cret", "postgres://db/shop?ssl_password=SECRET"],
  ['mysql://:s3cret@db/shop?ssl={"passphrase":"s3cret"}', "mysql://@db/shop?ssl=SECRET"]
])("leaves the secrets out of %s", (store, shown) => {
  expect(argumentsOf(new Commands({ store }).haltAll())).toEqual(["halt", "--store", shown])
})

it("has no command for a memory store", () => {
  expect(new Commands({ store: "memory" }).haltAll()).toEqual([])
})
