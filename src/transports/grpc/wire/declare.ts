/** A short notation for proto3 files, and the descriptors that it stands for. */
import { create, createFileRegistry, type DescFile, type MessageInitShape } from "@bufbuild/protobuf"
import {
  type DescriptorProtoSchema,
  FileDescriptorProtoSchema,
  FieldDescriptorProto_Label as Label,
  FieldDescriptorProto_Type as Type
} from "@bufbuild/protobuf/wkt"
import { camelToSnake } from "effect/String"

/**
 * A field, under its JSON name. A bare number is a string field. A type is a scalar, a message or an enum:
 * `T[]` repeats it, `T{}` maps strings to it, and `T?` tells its zero value from its absence.
 */
type Field =
  | number
  | readonly [number: number, type: string, more?: { readonly oneof?: string; readonly name?: string }]
type Fields = Readonly<Record<string, Field>>

/** A method's request and response. `T[]` is a stream. */
type Method = readonly [request: string, response: string]

interface Declaration {
  readonly path: string
  readonly package: string
  readonly imports?: ReadonlyArray<DescFile>
  /** Each enum's names, in the order of their numbers. */
  readonly enums?: Readonly<Record<string, ReadonlyArray<string>>>
  readonly messages: Readonly<Record<string, Fields>>
  readonly services?: Readonly<Record<string, Readonly<Record<string, Method>>>>
}

const spelledOut = (field: Field) => (typeof field === "number" ? ([field, "string"] as const) : field)

/** Makes `members` exclude each other. */
export const oneof = (name: string, members: Fields): Fields =>
  Object.fromEntries(
    Object.entries(members).map(([key, member]) => {
      const [number, type, more] = spelledOut(member)
      return [key, [number, type, { ...more, oneof: name }]]
    })
  )

const scalars: Readonly<Record<string, Type>> = {
  string: Type.STRING,
  bytes: Type.BYTES,
  bool: Type.BOOL,
  int32: Type.INT32
}

type MessageInit = MessageInitShape<typeof DescriptorProtoSchema>

const bare = (type: string) => type.replace(/\W+$/, "")

export const declare = (file: Declaration): DescFile => {
  const { imports = [], enums = {}, messages, services = {} } = file
  const imported = imports.flatMap((each) => each.messages)
  const fullName = (name: string) =>
    `.${imported.find((message) => message.name === name)?.typeName ?? `${file.package}.${name}`}`
  const typed = (name: string) =>
    name in scalars
      ? { type: scalars[name] }
      : { type: name in enums ? Type.ENUM : Type.MESSAGE, typeName: fullName(name) }

  const message = (name: string, fields: Fields, isEntry = false): MessageInit => {
    const oneofs: Array<string> = []
    const entries: Array<MessageInit> = []
    const field = Object.entries(fields).map(([jsonName, declared]) => {
      const [number, type, more] = spelledOut(declared)
      const named = { name: more?.name ?? camelToSnake(jsonName), jsonName, number }
      if (type.endsWith("{}")) {
        const entry = `${jsonName.charAt(0).toUpperCase()}${jsonName.slice(1)}Entry`
        entries.push(message(entry, { key: 1, value: [2, bare(type)] }, true))
        return { ...named, ...typed(`${name}.${entry}`), label: Label.REPEATED }
      }
      // Descriptors write an optional field as the only member of a oneof.
      const proto3Optional = type.endsWith("?") || undefined
      const group = proto3Optional ? `_${named.name}` : more?.oneof
      if (group && !oneofs.includes(group)) oneofs.push(group)
      return {
        ...named,
        ...typed(bare(type)),
        label: type.endsWith("[]") ? Label.REPEATED : Label.OPTIONAL,
        oneofIndex: group ? oneofs.indexOf(group) : undefined,
        proto3Optional
      }
    })
    return {
      name,
      field,
      nestedType: entries,
      oneofDecl: oneofs.map((group) => ({ name: group })),
      options: isEntry ? { mapEntry: true } : undefined
    }
  }

  const proto = create(FileDescriptorProtoSchema, {
    name: file.path,
    package: file.package,
    syntax: "proto3",
    dependency: imports.map((each) => each.proto.name),
    enumType: Object.entries(enums).map(([name, values]) => ({
      name,
      value: values.map((value, number) => ({ name: value, number }))
    })),
    messageType: Object.entries(messages).map(([name, fields]) => message(name, fields)),
    service: Object.entries(services).map(([name, methods]) => ({
      name,
      method: Object.entries(methods).map(([method, [request, response]]) => ({
        name: method,
        inputType: fullName(bare(request)),
        outputType: fullName(bare(response)),
        clientStreaming: request.endsWith("[]"),
        serverStreaming: response.endsWith("[]")
      }))
    }))
  })
  const registry = createFileRegistry(proto, (path) => imports.find((each) => each.proto.name === path))
  return found(registry.getFile(file.path), file.path)
}

/** A part of a declaration that the code relies on: a miss is a mistake in the declaration. */
export const found = <A>(part: A | undefined, name: string): A => {
  if (part === undefined) throw new Error(`${name} is not declared`)
  return part
}
