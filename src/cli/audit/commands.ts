/** The commands that check, mend and move a store's logs. */
import { setFlagsFromString } from "node:v8"
import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { integer, json, maybe, storeFlags, text, toggle } from "../shared/flags.ts"
import { filterFlags, reportFlags, taskArgument } from "./flags.ts"
import { historyCommands } from "./history-commands.ts"
import { runAudit, runRebuild } from "./run-audit.ts"
import { runKeygen, runReceipt, runVerify } from "./run-receipts.ts"
import { runExport, runImport } from "./run-transfer.ts"

/**
 * For the commands that read a whole store. V8 takes their batches for long-lived data and grows its heap to match.
 * Without these flags an audit takes a sixth more CPU, and over twice the memory.
 */
const keepHeapSmall = Effect.sync(() =>
  setFlagsFromString("--no-allocation-site-pretenuring --semi-space-growth-factor=1 --min-semi-space-size=8")
)

const file = (description: string) => Argument.String("file").pipe(Argument.withDescription(description))

const audit = Command.make(
  "audit",
  {
    ...filterFlags,
    threads: maybe(integer("threads", "How many threads share the work (2 for a large store)", 1, 64)),
    ...reportFlags
  },
  runAudit
).pipe(
  Command.provideEffectDiscard(keepHeapSmall),
  Command.withDescription("Replay every log against its hash chain, row and snapshot")
)

const rebuild = Command.make(
  "rebuild",
  {
    ...filterFlags,
    acceptLoss: toggle("accept-loss", "Take a truncated, rewritten or missing log as it is"),
    ...reportFlags
  },
  runRebuild
).pipe(
  Command.provideEffectDiscard(keepHeapSmall),
  Command.withDescription("Mend rows and snapshots from the logs")
)

const exporting = Command.make(
  "export",
  {
    file: file("A new file; standard output unless given").pipe(Argument.withDefault("-")),
    ...filterFlags,
    withPush: toggle(
      "with-push",
      "Include push configurations, and their credentials where they are encrypted"
    ),
    ...storeFlags
  },
  runExport
).pipe(
  Command.provideEffectDiscard(keepHeapSmall),
  Command.withDescription("Write logs and idempotency keys as NDJSON")
)

const importing = Command.make(
  "import",
  {
    file: file("An export, or - for standard input"),
    keepGoing: toggle("keep-going", "Leave out a damaged or conflicting task instead of stopping at it"),
    ...reportFlags
  },
  runImport
).pipe(
  Command.provideEffectDiscard(keepHeapSmall),
  Command.withDescription("Verify an export and store what is new in it")
)

const keygen = Command.make(
  "keygen",
  { file: file("Where the private key goes; the public key goes in FILE.pub") },
  runKeygen
).pipe(Command.withDescription("Make an Ed25519 key pair"))

const receipt = Command.make(
  "receipt",
  { task: taskArgument, signingKey: text("signing-key", "A file with the private key"), ...storeFlags },
  runReceipt
).pipe(Command.withDescription("Sign a finished task's outcome and head hash"))

const verify = Command.make(
  "verify",
  {
    file: file("An export that holds the task, or - for standard input"),
    receipt: text("receipt", "A file with the receipt"),
    publicKey: text("public-key", "A file with the public key"),
    json
  },
  runVerify
).pipe(Command.withDescription("Check an exported log against a receipt, offline"))

export const commands = [
  ...historyCommands,
  audit,
  rebuild,
  exporting,
  importing,
  keygen,
  receipt,
  verify
] as const
