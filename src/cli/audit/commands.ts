/** The commands that check, mend and move a store's logs. */
import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import { integer, json, lazily, maybe, storeFlags, text, toggle } from "../shared/flags.ts"
import { filterFlags, reportFlags, taskArgument } from "./flags.ts"
import { historyCommands } from "./history-commands.ts"

const onSmallHeap = () => import("../shared/heap.ts").then(({ keepHeapSmall }) => keepHeapSmall())
const checks = () => onSmallHeap().then(() => import("./run-audit.ts"))
const transfer = () => onSmallHeap().then(() => import("./run-transfer.ts"))
const receipts = () => import("./run-receipts.ts")

const file = (description: string) => Argument.String("file").pipe(Argument.withDescription(description))

const audit = Command.make(
  "audit",
  {
    ...filterFlags,
    threads: maybe(integer("threads", "How many threads share the work (2 for a large store)", 1, 64)),
    ...reportFlags
  },
  lazily(checks, ({ runAudit }) => runAudit)
).pipe(Command.withDescription("Replay every log against its hash chain, row and snapshot"))

const rebuild = Command.make(
  "rebuild",
  {
    ...filterFlags,
    acceptLoss: toggle("accept-loss", "Take a truncated, rewritten or missing log as it is"),
    ...reportFlags
  },
  lazily(checks, ({ runRebuild }) => runRebuild)
).pipe(Command.withDescription("Mend rows and snapshots from the logs"))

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
  lazily(transfer, ({ runExport }) => runExport)
).pipe(Command.withDescription("Write logs and idempotency keys as NDJSON"))

const importing = Command.make(
  "import",
  {
    file: file("An export, or - for standard input"),
    keepGoing: toggle("keep-going", "Leave out a damaged or conflicting task instead of stopping at it"),
    ...reportFlags
  },
  lazily(transfer, ({ runImport }) => runImport)
).pipe(Command.withDescription("Verify an export and store what is new in it"))

const keygen = Command.make(
  "keygen",
  { file: file("Where the private key goes; the public key goes in FILE.pub") },
  lazily(receipts, ({ runKeygen }) => runKeygen)
).pipe(Command.withDescription("Make an Ed25519 key pair"))

const receipt = Command.make(
  "receipt",
  { task: taskArgument, signingKey: text("signing-key", "A file with the private key"), ...storeFlags },
  lazily(receipts, ({ runReceipt }) => runReceipt)
).pipe(Command.withDescription("Sign a finished task's outcome and head hash"))

const verify = Command.make(
  "verify",
  {
    file: file("An export that holds the task, or - for standard input"),
    receipt: text("receipt", "A file with the receipt"),
    publicKey: text("public-key", "A file with the public key"),
    json
  },
  lazily(receipts, ({ runVerify }) => runVerify)
).pipe(Command.withDescription("Check an exported log against a receipt, offline"))

const consumers = Command.make(
  "consumers",
  { remove: maybe(text("remove", "Forget this consumer and its progress")), ...reportFlags },
  lazily(
    () => import("./run-consumers.ts"),
    ({ runConsumers }) => runConsumers
  )
).pipe(Command.withDescription("List a store's consumers, or remove one"))

export const commands = [
  ...historyCommands,
  audit,
  rebuild,
  exporting,
  importing,
  keygen,
  receipt,
  verify,
  consumers
] as const
