#include "core/plan/data_sources.h"

#include <algorithm>
#include <map>
#include <set>

namespace feedline {
namespace {

void AddFileSources(const TreeNode& tree, bool is_optional, DataSources& sources) {
  for (const TreeNode& input : tree.inputs)
    AddFileSources(input, is_optional || tree.spec->choose_fastest().adaptive(), sources);
  for (const TreeNode& body : tree.bodies) {
    if (body.broken.ok()) AddFileSources(body, is_optional, sources);
  }
  const Dependencies& own = tree.dependencies;
  if (own.manifest != nullptr) {
    sources.files.push_back({tree.name, own.manifest, is_optional});
    sources.files.back().annotations_hash = own.annotations_hash;
    if (!tree.earlier.empty()) sources.files.back().first_files = tree.earlier[0].files;
  }
  if (own.check_layout)
    sources.layouts.push_back({tree.name, own.read_log_key, own.check_layout, is_optional});
}

// Adds the tokenizer models that `message` names, at any depth. It skips the nodes of dataset
// functions, which the caller visits as part of the tree.
void FindModels(const google::protobuf::Message& message, std::set<std::string>& paths) {
  namespace pb = google::protobuf;
  if (const auto* const tokenize = pb::DynamicCastToGenerated<v1::Tokenize>(&message))
    paths.insert(tokenize->model());
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->message_type() == v1::Node::descriptor())
      continue;
    if (!field->is_repeated()) FindModels(reflection.GetMessage(message, field), paths);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
      FindModels(reflection.GetRepeatedMessage(message, field, i), paths);
  }
}

// Adds a source for each tokenizer's model. They are ordered by path, so that fusing maps does not
// change the list.
void AddModelSources(const TreeNode& tree, DataSources& sources) {
  std::set<const v1::Node*> visited;
  std::map<std::string, std::string> first_users;
  VisitTree(tree, [&](const TreeNode& node) {
    std::set<std::string> paths;
    if (visited.insert(node.spec.get()).second) FindModels(*node.spec, paths);
    for (const std::string& path : paths) first_users.emplace(path, node.name);
  });
  for (const auto& [path, node] : first_users) {
    sources.files.push_back({node, std::make_shared<Manifest>(Manifest::Of({path}))});
    sources.tokenizers.push_back(path);
  }
}

void AddGuessedSources(const TreeNode& tree, std::vector<DataSource>& sources) {
  bool opens_paths = false;
  VisitTree(tree, [&](const TreeNode& node) {
    opens_paths = opens_paths || OpensGivenPaths(*node.spec);
  });
  if (!opens_paths) return;
  VisitTree(tree, [&](const TreeNode& node) {
    for (const v1::Leaf& leaf : node.spec->tensors().leaves()) {
      const auto& strings = leaf.dense().strings();
      if (strings.empty()) continue;
      sources.push_back(
          {.node = node.name,
           .manifest = std::make_shared<Manifest>(Manifest::Of({strings.begin(), strings.end()})),
           .kind = DataSource::Kind::kGuessed});
    }
  });
}

}  // namespace

DataSources FindDataSources(const TreeNode& tree) {
  DataSources sources = {.path_finders = FindPathFinders(tree)};
  AddFileSources(tree, /*is_optional=*/false, sources);
  AddModelSources(tree, sources);
  AddGuessedSources(tree, sources.files);
  return sources;
}

}  // namespace feedline
