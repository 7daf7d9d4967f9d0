#include "strategy/delta/many_rows.h"

#include <algorithm>

#include "publish/refusals.h"

namespace viewtide::strategy {
namespace {

using bson::array;
using bson::doc;
using bson::Owned;
using bson::Value;

// Neighbouring rows with the same fields become { count, columns: [{ k: field, v: [value, ...] }] }. A column
// of one value stands for that in each row. That of kOriginField, which counts up, has only its first.
class Columns {
 public:
  void add(Value row) {
    constexpr size_t kMostRows = 100;  // an array's longer indexes take more room
    constexpr size_t kMostBytes = size_t{15} << 20U;
    if (!fits_) return;
    if (!rows_.empty() && (rows_.size() == kMostRows || !follows(row, rows_.back()))) close_block();
    rows_.emplace_back(row);
    open_bytes_ += row.bytes().size();
    fits_ = closed_bytes_ + open_bytes_ < kMostBytes;
  }

  // Missing if they are too large for a command.
  Owned finish() {
    if (fits_ && !rows_.empty()) close_block();
    return fits_ ? blocks_.finish() : Owned();
  }

  static Owned stages_to_rows() {
    const Owned value =
        doc("$arrayElemAt", array({"$$this.v", doc("$mod", array({"$$at", doc("$size", "$$this.v")}))}));
    const Owned counts =
        doc("$and", array({doc("$eq", array({"$$this.k", plan::kOriginField})), doc("$isNumber", value)}));
    const Owned field =
        doc({{"k", "$$this.k"},
             {"v", doc("$cond", array({counts, doc("$add", array({value, "$$at"})), value}))}});
    const Owned row = doc("$arrayToObject", doc("$map", doc({{"input", "$columns"}, {"in", field}})));
    const Owned rows =
        doc("$map", doc({{"input", doc("$range", array({0, "$count"}))}, {"as", "at"}, {"in", row}}));
    return array({doc("$project", doc("rows", rows)), doc("$unwind", "$rows"), doc("$replaceWith", "$rows")});
  }

 private:
  static bool follows(Value row, Value before) {
    auto other = before.begin();
    for (const bson::Field& field : row) {
      if (other == Value::end() || other->name != field.name) return false;
      if (field.name == plan::kOriginField &&
          !(field.value.is_number() && field.value.as_int64() == other->value.as_int64() + 1)) {
        return false;
      }
      ++other;
    }
    return other == Value::end();
  }

  void close_block() {
    bson::ArrayBuilder columns;
    for (const bson::Field& first : rows_.front()) {
      std::vector<Value> values(rows_.size());
      std::ranges::transform(rows_, values.begin(), [&](Value row) { return row[first.name]; });
      if (first.name == plan::kOriginField || std::ranges::count(values, first.value) == std::ssize(values)) {
        values.resize(1);
      }
      columns.add(doc({{"k", first.name}, {"v", bson::array_of(values)}}));
    }
    const Owned block = doc({{"count", static_cast<int32_t>(rows_.size())}, {"columns", columns.finish()}});
    constexpr size_t kBytesOfIndex = 8;
    closed_bytes_ += block.bytes().size() + kBytesOfIndex;
    blocks_.add(block);
    rows_.clear();
    open_bytes_ = 0;
  }

  bson::ArrayBuilder blocks_;
  std::vector<Owned> rows_;
  size_t closed_bytes_ = 0;
  size_t open_bytes_ = 0;
  bool fits_ = true;
};

}  // namespace

ManyRows::ManyRows(const StepContext& context, const Source& source) : context_(context) {
  Columns columns;
  source([&](Value row) { columns.add(row); });
  columns_ = columns.finish();
  if (columns_.present()) return;
  upload_ = context.evaluator.start_upload(context.checkpointer.fence());
  source([&](Value row) { upload_->add(row); });
  upload_->finish();
}

std::optional<std::string> ManyRows::evaluate(Value pipeline,
                                              const std::function<void(mongo::Cursor)>& take) const {
  if (upload_) {
    const auto over_all = [&] {
      take(upload_->over_all(pipeline));
      upload_->check_complete();
    };
    return publish::recurring_refusal(over_all, [&] { upload_->over_none(pipeline); });
  }
  const Owned stages = bson::concatenated(Columns::stages_to_rows(), pipeline);
  return publish::recurring_refusal([&] { take(context_.evaluator.over_rows(columns_, stages)); },
                                    [&] { context_.evaluator.over_rows(array(), stages); });
}

}  // namespace viewtide::strategy
