// usage: node read_dump_with_netron.mjs NETRON_FOLDER DUMP.pbtxt
// Opens the dump with Netron's own ONNX reader, and prints the types of the nodes it would draw.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const [folder, path] = process.argv.slice(2);
const load = (name) => import(pathToFileURL(resolve(folder, `${name}.js`)));
const { BinaryStream } = await load('base');
const { ModelFactoryService } = await load('view');

const host = {
  type: 'test',
  require: load,
  environment: () => undefined,
  event: () => {},
  exception(error) {
    throw error;
  },
  request: async (file) => readFileSync(resolve(folder, file), 'utf-8'),
  asset: async (file) => readFileSync(resolve(folder, file), 'utf-8'),
};
const stream = new BinaryStream(new Uint8Array(readFileSync(path)));
const service = new ModelFactoryService(host);
await service.import?.();
const model = await service.open({ ...host, identifier: path, stream, entries: new Map() });
console.log(JSON.stringify(model.modules[0].nodes.map((node) => node.type.name)));
